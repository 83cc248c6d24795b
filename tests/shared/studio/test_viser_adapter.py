"""These tests fail when the viser internals that the adapter depends on change."""

import http.client
import inspect
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import viser
from inhand.shared.errors import InhandError
from inhand.shared.studio import viser_adapter
from inhand.shared.studio.viser_adapter import CLIENT_HTML_PATH, Viewer
from websockets.asyncio import server as websocket_server


def ignore_action(action):
    pass


def test_viewer_routes_viser_requests_through_token_check():
    with closing(Viewer(0, ignore_action)) as viewer:
        connection = http.client.HTTPConnection(urlsplit(viewer.url).netloc)
        connection.request("GET", "/")
        assert connection.getresponse().status == 403


def test_viewer_restores_websockets_serve():
    original_serve = websocket_server.serve
    with closing(Viewer(0, ignore_action)):
        assert websocket_server.serve is original_serve


def test_viewer_stops_server_that_was_not_intercepted(monkeypatch):
    stopped_servers = []

    class ServerWithoutWebsockets:
        def __init__(self, *args, **kwargs):
            pass

        def stop(self):
            stopped_servers.append(self)

    monkeypatch.setattr(viser_adapter, "_LocalViserServer", ServerWithoutWebsockets)
    with pytest.raises(InhandError, match="cannot restrict access"):
        Viewer(0, ignore_action)
    assert len(stopped_servers) == 1


def test_viser_client_is_one_html_file():
    assert "</body>" in CLIENT_HTML_PATH.read_text("utf-8")
    assert not [path for path in CLIENT_HTML_PATH.parent.rglob("*") if path.suffix in (".js", ".css")]


def test_viser_opens_tunnel_only_in_request_share_url():
    tunnel_call = re.compile(r"(?<!class )\bViserTunnel\(")
    sources = [path for path in Path(viser.__file__).parent.glob("*.py") if path.name != "_tunnel.py"]
    call_count = sum(len(tunnel_call.findall(path.read_text("utf-8"))) for path in sources)
    assert call_count == len(tunnel_call.findall(inspect.getsource(viser.ViserServer.request_share_url))) == 1
