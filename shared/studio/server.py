"""The studio's HTTP layer. It answers only its own page, on this computer, below a path that holds a secret token.

The token is not a cookie, because a browser would also send that to every other port of this host.
"""

import json
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from ..html.templates import render_page

HOST = "127.0.0.1"
MAX_UPLOAD_MB = 40
MAX_UPLOAD_BYTES = MAX_UPLOAD_MB * 10**6
_ACTIONS_PATH = "actions"
_TOKEN_BYTES = 24
_LOCAL_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, since an SSH tunnel may use another
_CONTENT_SECURITY_POLICY = (
    "default-src 'self' data: blob:; script-src 'unsafe-inline' 'unsafe-eval' blob: data:; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'; form-action 'none'"
)
_PAGE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Referrer-Policy": "same-origin",  # the URL holds the token
}

ActionHandler = Callable[[dict[str, Any]], None]
ConnectionHandler = Callable[[ServerConnection], Awaitable[None]]


class RequestRouter:
    """Authorizes requests, serves `client_html` with the studio's styles and script, and routes websockets.

    `on_action` is called on the server's thread with each action that the page sends. The action's `content` holds
    the bytes of an attached file, or None.
    """

    def __init__(self, client_html: str, on_action: ActionHandler) -> None:
        self._token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._on_action = on_action
        additions = render_page("studio.html.j2", actions_path=_ACTIONS_PATH, max_upload_bytes=MAX_UPLOAD_BYTES)
        before, closing_tag, after = client_html.rpartition("</body>")
        self._page = before + additions.decode() + closing_tag + after

    def get_url(self, port: int) -> str:
        """Return the page's URL, which includes the token."""
        return f"http://{HOST}:{port}/{self._token}/"

    def process_request(self, connection: ServerConnection, request: Request) -> Response | None:
        """Return the HTTP response, or None to accept a websocket handshake."""
        host = ",".join(request.headers.get_all("Host"))
        origin = ",".join(request.headers.get_all("Origin"))
        is_websocket = "Upgrade" in request.headers
        if not _LOCAL_HOST_PATTERN.fullmatch(host) or ((is_websocket or origin) and origin != f"http://{host}"):
            return connection.respond(HTTPStatus.FORBIDDEN, "The studio answers only its own page, on this computer.\n")
        token, _, subpath = request.path.removeprefix("/").partition("/")
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the full URL that `inhand studio` printed.\n")
        if is_websocket:
            return None
        if subpath:  # this includes a query, which could make viser's client load third-party content
            return connection.respond(HTTPStatus.NOT_FOUND, "The studio has no such page.\n")
        response = connection.respond(HTTPStatus.OK, self._page)
        del response.headers["Content-Type"]
        response.headers.update(_PAGE_HEADERS)
        return response

    async def handle_connection(self, default_handler: ConnectionHandler, connection: ServerConnection) -> None:
        """Receive actions if `connection` is the page's action socket, and otherwise pass it to `default_handler`."""
        if connection.request is None or not connection.request.path.endswith(f"/{_ACTIONS_PATH}"):
            await default_handler(connection)
            return
        with suppress(ConnectionClosed):
            async for message in connection:
                action = json.loads(message)
                content = await connection.recv(decode=False) if action.get("has_attachment") else None
                self._on_action(action | {"content": content})
