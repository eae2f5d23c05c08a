"""Connections to an engine's server. They use aiohttp, whose parser is in C, because every word comes this way."""

import json
import ssl
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi

# Long, because a busy engine may queue a request for minutes. The watchdog catches a frozen or hung one.
_TIMEOUT = aiohttp.ClientTimeout(sock_read=600, sock_connect=5)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Response(NamedTuple):
    status: int
    text: str

    @property
    def is_success(self) -> bool:
        return self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def is_failing(self) -> bool:
        return self.status >= HTTPStatus.INTERNAL_SERVER_ERROR and self.status != HTTPStatus.NOT_IMPLEMENTED

    @property
    def error(self) -> dict[str, Any]:
        """Its error object, from any of the forms that servers use."""
        try:
            body = json.loads(self.text)
        except ValueError:
            return {}
        error = body.get("error") or body.get("detail") or body if isinstance(body, dict) else body
        return error if isinstance(error, dict) else {"message": str(error)}


def new_session(url: str, headers: dict[str, str], keep_alive: bool) -> aiohttp.ClientSession:
    address, proxies = urlsplit(url), getproxies()
    is_direct = address.hostname in _LOOPBACK or proxy_bypass(address.hostname or "")
    trusted: ssl.SSLContext | bool = True
    if address.scheme == "https":
        (trusted := ssl.create_default_context()).load_verify_locations(certifi.where())
    return aiohttp.ClientSession(
        # vLLM closes idle connections after five seconds, and a request must not race that.
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=3 if keep_alive else None, force_close=not keep_alive, ssl=trusted
        ),
        headers=headers,
        timeout=_TIMEOUT,
        proxy=None if is_direct else proxies.get(address.scheme) or proxies.get("all"),
    )
