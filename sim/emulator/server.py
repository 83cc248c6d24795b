"""The emulator's HTTP server on loopback: digest authentication, cookie sessions, and the limits that answer 503."""

import hashlib
import json
import os
import secrets
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

from ...shared.cell import Setup
from ...shared.errors import InputError
from .controller import ARM_TASKS, JOINT_COUNT
from .services import BAD_ARGUMENT, RwsError, RwsRequest, RwsResponse, RwsServices
from .twin_service import TwinService

USER = "Default User"
FACTORY_PASSWORD = "robotics"
REALM = "validusers@robapi.abb"
SESSION_COOKIES = ("-http-session-", "ABBCX")
MAX_SESSIONS = 70
SESSION_TIMEOUT_S = 300
MAX_BODY_BYTES = 1_000_000
RATE_LIMIT_PER_S = 20
SHUTDOWN_POLL_INTERVAL_S = 0.05


class EmulatorServer(ThreadingHTTPServer):
    """Serves the controller of `twin_service`. A session must stay below `rate_limit_per_s` requests per second."""

    def __init__(self, twin_service: TwinService, port: int, password: str) -> None:
        super().__init__(("127.0.0.1", port), _RequestHandler)
        self.controller = twin_service.controller
        self.services = RwsServices(self.controller)
        self.rate_limit_per_s = RATE_LIMIT_PER_S
        self.nonce = secrets.token_hex(16)
        self.sessions: dict[str, deque[float]] = {}  # the times of each session's latest requests
        self._twin_service = twin_service
        self._credential_hash = _hash_fields(USER, REALM, password)
        self._session_lock = threading.Lock()

    @property
    def address(self) -> str:
        """The server's `host:port`."""
        return f"127.0.0.1:{self.server_port}"

    def is_authenticated(self, method: str, authorization: str) -> bool:
        """Return whether the `Authorization` header holds the correct digest response (RFC 2617)."""
        items = parse_http_list(authorization.removeprefix("Digest "))
        parameters = parse_keqv_list([item for item in items if "=" in item])
        expected_response = _hash_fields(
            self._credential_hash,
            self.nonce,
            *(parameters.get(key, "") for key in ("nc", "cnonce", "qop")),
            _hash_fields(method, parameters.get("uri", "")),
        )
        return parameters.get("response") == expected_response

    def admit_request(self, session_id: str, *, is_authenticated: bool) -> str:
        """Count a request against the limits, and return its session ID, which is new after a login.

        Raises `RwsError` with 401 if it has no session and no login, or with 503 if it exceeds a limit.
        """
        with self._session_lock:
            now = time.monotonic()
            expired_ids = [key for key, times in self.sessions.items() if times[-1] < now - SESSION_TIMEOUT_S]
            for expired_id in expired_ids:
                self.close_session(expired_id)
            if session_id not in self.sessions:
                if not is_authenticated:
                    raise RwsError(HTTPStatus.UNAUTHORIZED, BAD_ARGUMENT, "Unauthorized")
                if len(self.sessions) >= MAX_SESSIONS:
                    raise RwsError(HTTPStatus.SERVICE_UNAVAILABLE, BAD_ARGUMENT, "Too many sessions")
                session_id = secrets.token_hex(16)
                self.sessions[session_id] = deque(maxlen=self.rate_limit_per_s - 1)
            request_times = self.sessions[session_id]
            if len(request_times) == request_times.maxlen and request_times[0] > now - 1:
                raise RwsError(HTTPStatus.SERVICE_UNAVAILABLE, BAD_ARGUMENT, "Too many requests")
            request_times.append(now)
            return session_id

    def close_session(self, session_id: str) -> None:
        """End a session, and release its mastership."""
        self.sessions.pop(session_id, None)
        if self.services.master_session_id == session_id:
            self.services.master_session_id = ""

    def dispatch_request(self, request: RwsRequest) -> RwsResponse:
        """Pass an admitted request to the service for its path."""
        if request.path == "/logout":
            self.close_session(request.session_id)
            return None
        if request.path == "/emulator":
            return self._twin_service.handle_request(request)
        return self.services.handle_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client may disconnect at any time
            super().handle_error(request, client_address)


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: EmulatorServer  # type: ignore

    def do_GET(self) -> None:
        headers = [("Content-Type", "application/json")]
        try:
            request = self._read_request()
            headers += [("Set-Cookie", f"{name}={request.session_id}; path=/; httponly") for name in SESSION_COOKIES]
            status, body = _encode_response(self.server.dispatch_request(request))
        except RwsError as error:
            status, body = _encode_error(error)
        except KeyError, ValueError, TypeError:
            status, body = _encode_error(RwsError(HTTPStatus.BAD_REQUEST, BAD_ARGUMENT, "Invalid argument"))
        if status == HTTPStatus.UNAUTHORIZED:
            headers.append(("WWW-Authenticate", f'Digest realm="{REALM}", nonce="{self.server.nonce}", qop="auth"'))
        headers.append(("Content-Length", str(len(body))))
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Disable the log of requests."""

    def _read_request(self) -> RwsRequest:
        """Parse and admit the request. It belongs to a session only if both cookies hold that session's ID."""
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            self.close_connection = True
            raise RwsError(HTTPStatus.CONTENT_TOO_LARGE, BAD_ARGUMENT, "The request is too large")
        body = self.rfile.read(length)
        url = urlsplit(self.path)
        cookies = SimpleCookie(self.headers.get("Cookie", ""))
        cookie_values = {cookies[name].value if name in cookies else "" for name in SESSION_COOKIES}
        session_id = self.server.admit_request(
            cookie_values.pop() if len(cookie_values) == 1 else "",
            is_authenticated=self.server.is_authenticated(self.command, self.headers.get("Authorization", "")),
        )
        form = parse_qsl(body.decode()) if self.command == "POST" else []
        return RwsRequest(self.command, unquote(url.path), dict(parse_qsl(url.query) + form), body, session_id)


def check_robot_is_yumi(setup: Setup) -> None:
    """Raise `InputError` unless the robot has a YuMi's arms and joints."""
    if [len(arm.home_deg) for arm in setup.robot.arms.values()] != [JOINT_COUNT] * len(ARM_TASKS):
        raise InputError("The emulator is a YuMi's controller; give a robot= with two arms of seven joints")


@contextmanager
def serve_emulator(twin_service: TwinService, port: int = 0) -> Iterator[EmulatorServer]:
    """Serve in a background thread for the block, on `port`, or on a free one if that is 0.

    The password is that in `INHAND_ROBOT_PASSWORD`, or else ABB's factory default.
    """
    password = os.environ.get("INHAND_ROBOT_PASSWORD") or FACTORY_PASSWORD
    try:
        server = EmulatorServer(twin_service, port, password)
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}); give another port=") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(SHUTDOWN_POLL_INTERVAL_S,), daemon=True).start()
        try:
            yield server
        finally:
            server.controller.stop_tasks()
            server.shutdown()


def _hash_fields(*fields: str) -> str:
    return hashlib.md5(":".join(fields).encode()).hexdigest()


def _encode_response(response: RwsResponse) -> tuple[int, bytes]:
    """Return the HTTP status and body."""
    if response is None:
        return HTTPStatus.NO_CONTENT, b""
    if isinstance(response, bytes):
        return HTTPStatus.OK, response
    return HTTPStatus.OK, json.dumps({"_embedded": {"_state": response}}).encode()


def _encode_error(error: RwsError) -> tuple[int, bytes]:
    """Return the HTTP status and body."""
    return error.status, json.dumps({"_embedded": {"status": {"code": error.code, "msg": str(error)}}}).encode()
