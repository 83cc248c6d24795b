"""The studio's server answers only its own page, on this computer."""

import http.client
import socket
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from inhand.shared.studio.viser_adapter import Viewer
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

TCP_LISTEN_STATE = "0A"


@pytest.fixture(scope="module")
def url():
    with closing(Viewer(0, lambda action: None)) as viewer:
        yield urlsplit(viewer.url)


def send_get(url, path, **headers):
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


@pytest.mark.parametrize("path", ["/", "/wrong-token/"])
def test_page_requires_token(url, path):
    response = send_get(url, path)
    assert response.status == 403
    assert url.path.strip("/") not in response.read().decode() + str(response.headers)


@pytest.mark.parametrize("path", ["/", "/actions", "/wrong-token", "/wrong-token/actions"])
def test_websocket_requires_token(url, path):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{url.netloc}{path}", origin=f"http://{url.netloc}", proxy=None)


@pytest.mark.parametrize(
    ("host", "expected_status"),
    [("127.0.0.1:{port}", 200), ("localhost:{port}", 200), ("rebound.example:{port}", 403), ("localhost.example", 403)],
)
def test_page_requires_local_host_header(url, host, expected_status):
    assert send_get(url, url.path, Host=host.format(port=url.port)).status == expected_status


@pytest.mark.parametrize("subpath", ["?playbackPath=data:,", "../summary.json"])
def test_server_has_no_other_page(url, subpath):
    assert send_get(url, url.path + subpath).status == 404


@pytest.mark.parametrize("subpath", ["", "actions"])
def test_websocket_requires_same_origin(url, subpath):
    hosts_and_origins = [
        (url.netloc, "http://other.example"),
        (url.netloc, f"http://127.0.0.1:{url.port + 1}"),
        (url.netloc, None),
        ("rebound.example", "http://rebound.example"),
    ]
    for host, origin in hosts_and_origins:
        # The names appear only in headers: the socket always connects to the test's own server.
        with socket.create_connection((url.hostname, url.port)) as sock, pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{host}{url.path}{subpath}", sock=sock, origin=origin)


def test_server_listens_only_on_loopback(url):
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for path in tables for line in path.read_text().splitlines()]
    addresses = [row[1] for row in rows if row[3] == TCP_LISTEN_STATE and row[1].endswith(f":{url.port:04X}")]
    assert addresses == [f"0100007F:{url.port:04X}"]
