"""Downloads untrusted URLs from public hosts only, within limits on time, size and request rate."""

import ipaddress
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import urljoin

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from ..record import RejectedError
from .settings import WebSettings

MAX_REDIRECTS = 5
MIN_TIMEOUT_S = 1e-3  # a socket treats a timeout of 0 as non-blocking mode
DEFAULT_PORTS = {"http": 80, "https": 443}
REQUEST_HEADERS = {"User-Agent": "inhand", "Accept": "image/*"}
NAT64_NETWORK = ipaddress.ip_network("64:ff9b::/96")


def is_public_address(address: str) -> bool:
    """Whether the IP `address` is globally routable. An IPv4 address that is embedded in IPv6 is checked as IPv4."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        nat64_address = ipaddress.IPv4Address(int(ip) % 2**32) if ip in NAT64_NETWORK else None
        ip = ip.ipv4_mapped or ip.sixtofour or nat64_address or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


class Downloader:
    """A thread-safe HTTP client that enforces the limits in `settings`."""

    def __init__(self, settings: WebSettings) -> None:
        self._settings = settings
        self._tls_context = ssl.create_default_context()
        self._lock = threading.Lock()
        self._next_request_times: dict[str, float] = {}

    def fetch_url(self, url: str) -> bytes:
        """Return the response body, after any redirects. Raises `RejectedError` for every failure."""
        remaining_s = self._settings.timeout_s
        try:
            for _ in range(MAX_REDIRECTS + 1):
                parsed_url = parse_url(url)
                if parsed_url.scheme not in DEFAULT_PORTS or not parsed_url.host:
                    raise RejectedError("it is not an http or https URL")
                self._wait_for_rate_limit(parsed_url.host)
                start_time = time.monotonic()
                body_or_location = self._send_request(parsed_url, max(remaining_s, MIN_TIMEOUT_S))
                if isinstance(body_or_location, bytes):
                    return body_or_location
                url = urljoin(url, body_or_location)
                remaining_s -= time.monotonic() - start_time
        except (OSError, ValueError, HTTPError, HTTPException) as error:
            raise RejectedError(f"it could not be fetched ({error!s:.120})") from None
        raise RejectedError(f"it redirects more than {MAX_REDIRECTS} times")

    def _wait_for_rate_limit(self, host: str) -> None:
        with self._lock:
            request_time = max(self._next_request_times.get(host, 0), time.monotonic())
            self._next_request_times[host] = request_time + 1 / self._settings.per_second
        time.sleep(max(request_time - time.monotonic(), 0))

    def _open_socket(self, host: str, port: int, timeout_s: float) -> socket.socket:
        """Connect to the IP address that was checked, since a second DNS query could return another."""
        addresses = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if host not in map(str.lower, self._settings.trusted_hosts) and not all(map(is_public_address, addresses)):
            raise RejectedError(f"{host} is in a private network; if it is yours, name it in web.trusted_hosts")
        return socket.create_connection((addresses[0], port), timeout_s)

    def _send_request(self, url: Url, timeout_s: float) -> bytes | str:
        """Return the body, or the location of a redirect."""
        deadline = time.monotonic() + timeout_s
        host = str(url.host).strip("[]")
        is_https = url.scheme == "https"
        connection_class = HTTPSConnection if is_https else HTTPConnection
        with (
            self._open_socket(host, url.port or DEFAULT_PORTS[str(url.scheme)], timeout_s) as tcp_socket,
            tcp_socket.dup() as watchdog_socket,
            closing(connection_class(host, url.port, timeout=timeout_s)) as connection,
        ):
            # A socket's timeout restarts with each byte, so it does not limit a server that sends slowly.
            watchdog = threading.Timer(deadline - time.monotonic(), _shut_down_socket, [watchdog_socket])
            watchdog.start()
            try:
                connection.sock = (
                    self._tls_context.wrap_socket(tcp_socket, server_hostname=host) if is_https else tcp_socket
                )
                connection.request(
                    "GET", url.request_uri, headers=REQUEST_HEADERS, preload_content=False, decode_content=False
                )
                return self._read_response(connection)
            finally:
                watchdog.cancel()
                if time.monotonic() >= deadline:
                    raise RejectedError(f"it took over {self._settings.timeout_s:g} s; see web.timeout_s")

    def _read_response(self, connection: HTTPConnection) -> bytes | str:
        max_bytes = int(self._settings.most_mb * 1e6)
        with closing(connection.getresponse()) as response:
            if location := response.get_redirect_location():
                return location
            if response.status != HTTPStatus.OK:
                raise RejectedError(f"the server answered {response.status}")
            body = response.read(max_bytes + 1)
        if len(body) > max_bytes:
            raise RejectedError(f"it is over {self._settings.most_mb:g} MB; see web.most_mb")
        return body


def _shut_down_socket(tcp_socket: socket.socket) -> None:
    with suppress(OSError):
        tcp_socket.shutdown(socket.SHUT_RDWR)
