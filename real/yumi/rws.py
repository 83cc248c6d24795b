"""A rate-limited client for Robot Web Services 1.0, the HTTP interface of ABB's IRC5 controller."""

import os
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import requests
from requests.auth import HTTPDigestAuth

from ...shared.errors import CellError, InputError
from ..connection import PASSWORD_VARIABLE, RobotConnection

RETRY_INTERVAL_S = 0.1
RATE_LIMIT_WINDOW_S = 1
RESOURCE_HELD_CODE = -1073445862  # another client has mastership
FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded"}  # requests omits it when the body is empty


class NoResponseError(CellError):
    """No response arrived, so the request may or may not have been executed."""


class RequestRejectedError(CellError):
    """The controller answered with the HTTP error `status`, and did not execute the request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RwsClient:
    """One session with a controller.

    For up to `timeout_s`, a request is retried after a 503, and an idempotent one also after a missing response. A
    request that still fails raises `RequestRejectedError` or `NoResponseError`.
    """

    def __init__(self, connection: RobotConnection) -> None:
        self._host = connection.host
        self._user = connection.user
        self._timeout_s = connection.timeout_s
        if not (password := os.environ.get(PASSWORD_VARIABLE)):
            raise InputError(f"Set {PASSWORD_VARIABLE} to the password of the controller's user `{self._user}`")
        self._response_times = deque[float](maxlen=connection.requests_per_s)
        self._session = requests.Session()
        self._session.auth = HTTPDigestAuth(self._user, password)
        self._session.trust_env = False  # a proxy must not see the login

    def get(self, path: str, **query: str) -> list[dict[str, Any]]:
        """Return the items of the resource at `path`."""
        response = self._request("GET", path, query, is_idempotent=True)
        try:
            return response.json()["_embedded"]["_state"]
        except ValueError, KeyError, TypeError:
            raise CellError(f"The server at {self._host} is not an IRC5 controller; check address=") from None

    def post(self, path: str, action: str, form: dict[str, str] | None = None, *, is_idempotent: bool = False) -> bytes:
        """Run `action` on the resource at `path`, and return the response body."""
        return self._request("POST", path, {"action": action}, form, is_idempotent=is_idempotent).content

    def put(self, path: str, content: bytes) -> None:
        """Upload a file to `path`."""
        self._request("PUT", path, {}, content, is_idempotent=True)

    def close(self) -> None:
        """Log out, because the controller has only 70 sessions and keeps an abandoned one for five minutes."""
        with suppress(requests.RequestException), self._session:
            if self._session.cookies:
                self._send_once("GET", "/logout", {}, None)

    def _request(
        self, method: str, path: str, query: dict[str, str], body: Any = None, *, is_idempotent: bool
    ) -> requests.Response:
        deadline = time.monotonic() + self._timeout_s
        while True:
            try:
                response = self._send_once(method, path, query, body)
                if response.status_code != HTTPStatus.SERVICE_UNAVAILABLE or time.monotonic() > deadline:
                    self._check_status(response, path)
                    return response
            except requests.RequestException as error:
                if not is_idempotent or time.monotonic() > deadline:
                    detail = f" within {self._timeout_s:g} s" if isinstance(error, requests.Timeout) else ""
                    raise NoResponseError(
                        f"{self._host} does not answer{detail}; check address=, the cable and that it is switched on"
                    ) from None
            time.sleep(RETRY_INTERVAL_S)

    def _send_once(self, method: str, path: str, query: dict[str, str], body: Any) -> requests.Response:
        """Wait until the rate limit allows a request, and send it."""
        if len(self._response_times) == self._response_times.maxlen:
            time.sleep(max(self._response_times[0] + RATE_LIMIT_WINDOW_S - time.monotonic(), 0))
        try:
            return self._session.request(
                method,
                f"http://{self._host}{path}",
                params={**query, "json": 1},
                data=body,
                headers=FORM_HEADERS if method == "POST" else None,
                timeout=self._timeout_s,
                allow_redirects=False,
            )
        finally:
            self._response_times.append(time.monotonic())

    def _check_status(self, response: requests.Response, path: str) -> None:
        """Raise `RequestRejectedError` unless the status is a success."""
        if response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            return
        error_code, reason = _parse_error(response)
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            message = (
                f"The controller refused the login of `{self._user}`; check {PASSWORD_VARIABLE} and cell.robot.user"
            )
        elif response.status_code == HTTPStatus.SERVICE_UNAVAILABLE:
            message = "The controller is too busy to answer; close other programs that talk to it, and try again"
        elif error_code == RESOURCE_HELD_CODE:
            message = (
                "Another client has write access to the controller. Release it in RobotStudio or on the FlexPendant; "
                "that of a killed program expires after five minutes"
            )
        else:
            message = f"{self._host} refused {path}: {reason} ({error_code or response.status_code})"
        raise RequestRejectedError(message, response.status_code)


def _parse_error(response: requests.Response) -> tuple[int, str]:
    """Return the controller's error code and message, or 0 and the HTTP reason if the body has none."""
    try:
        status = response.json()["_embedded"]["status"]
        return int(status["code"]), status["msg"]
    except ValueError, KeyError, TypeError:
        return 0, response.reason
