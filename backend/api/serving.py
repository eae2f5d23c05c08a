"""Puts the app on its port, and works out the address that others can join at."""

import asyncio
import ctypes
import fcntl
import gc
import logging
import os
import socket
import ssl
import sys
import tempfile
import webbrowser
from contextlib import suppress

import psutil
import segno
import uvicorn
from starlette.types import ASGIApp

from backend.api.draining import DrainingServer
from backend.api.sockets import BoundedSocket
from backend.config.settings import Settings, on_a_space
from backend.errors import SetupError
from backend.turns.runner import Turns

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25  # conda's Pythons lack the name in `socket`
_EVERY_ADDRESS = ("0.0.0.0", "::")
_VIRTUAL_ADAPTERS = ("lo", "docker", "br-", "veth", "virbr", "utun", "tun")


def take_port(settings: Settings) -> socket.socket:
    """Binds the port. It is called before anything slow, so that a taken port is reported at once."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        port = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        raise SetupError(
            f"Port {settings.port} on {settings.host} cannot be used ({error.strerror}). "
            "Stop what is using it, or choose another with --port."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, a body waits 40 ms behind its headers.
    port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Limits the send buffer, which would otherwise hold minutes of sound for a client that has stopped reading.
    with suppress(OSError):  # some sandboxes' kernels lack it, and then they only buffer more
        port.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 2**17)
    return port


def check_data_dir(settings: Settings) -> None:
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.data_dir).close()
    except OSError as error:
        raise SetupError(
            f"{settings.data_dir} cannot be written ({error.strerror}). Use another --data-dir."
        ) from error


def claim_data_dir(settings: Settings, alone: bool) -> bool:
    """Booths share a data folder, and `adopt` needs it alone. The lock lasts as long as this process."""
    try:
        kind = fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH
        fcntl.flock(os.open(settings.data_dir, os.O_RDONLY), kind)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # a network folder may have no locks
    return True


def check_certificate(settings: Settings) -> None:
    if settings.tls_key and not settings.tls_cert:
        raise SetupError("--tls-key needs --tls-cert beside it.")
    if settings.tls_cert and settings.share:
        raise SetupError("--share brings HTTPS of its own. Leave out either it or --tls-cert.")
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, lambda: "")
        except OSError as error:
            raise SetupError(
                f"The certificate cannot be used ({error.strerror}). "
                "Give --tls-cert and --tls-key a matching pair of PEM files, with no password."
            ) from error


def phone_problem(settings: Settings) -> str | None:
    """Why a phone will get no microphone, if it will not."""
    if settings.share or on_a_space():
        return None
    if settings.on_loopback:
        return "Only this machine can open the page. For phones, use --share, or --host 0.0.0.0 with --tls-cert."
    if not settings.tls_cert:
        return "Phones can open the page, but get no microphone over plain HTTP. Use --share, or --tls-cert for HTTPS."
    return None


def join_address(settings: Settings) -> str | None:
    """Where other devices reach the page."""
    if on_a_space():
        return f"https://{os.environ['SPACE_HOST'].partition(',')[0]}" if "SPACE_HOST" in os.environ else None
    if settings.on_loopback:
        return None
    host = _address_on_the_network() if settings.host in _EVERY_ADDRESS else settings.host
    return _url(host, settings) if host else None


def serve(app: ASGIApp, port: socket.socket, settings: Settings, join_at: str | None, turns: Turns) -> None:
    address = _url(own_host(settings), settings)
    log.info("Omnibooth is at %s", address)
    if join_at:
        log.info("Others can join at %s", join_at)
        if sys.stdout.isatty():
            segno.make(join_at, micro=False).terminal(compact=True)
    if settings.operator_key:
        log.info("The console is at %s/console/", address)
    if settings.has_strangers and not settings.public:
        log.info(
            "Anyone on this network can use the booth, so it limits each visitor's rate, screens what it speaks and "
            "has %s consent to cloning. Lock it, or use --trusted-network, to turn that off.",
            settings.consent_mode,
        )
    if problem := phone_problem(settings):
        log.info("%s", problem)
    if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        webbrowser.open(address)
    config = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop, which it takes if that is installed, cannot start a process in its own group
        log_level="warning",
        timeout_graceful_shutdown=2,
        timeout_keep_alive=30,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ws=BoundedSocket,
        ws_max_size=settings.max_upload_bytes * 4 // 3 + 2**20,  # a picture, in base64
        ws_per_message_deflate=False,  # sound does not compress, and trying takes the cores
    )
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_stopping)
    _give_large_blocks_back()
    gc.freeze()  # collecting after a large request then takes milliseconds
    DrainingServer(config, turns).run([port])


def _is_not_about_stopping(record: logging.LogRecord) -> bool:
    """Open pages never end their requests, so stopping cancels those. uvicorn would report each as a fault."""
    is_cancelled = bool(record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
    return not (is_cancelled or "graceful shutdown" in str(record.msg))


def _give_large_blocks_back() -> None:
    """Fixes glibc's mmap threshold. Left to adapt, it keeps freed blocks of up to 32 MB in each thread's arena."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**19)  # above the buffer that asyncio makes for every read of a socket
        mallopt(_M_TRIM_THRESHOLD, 2**22)


def own_host(settings: Settings) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)


def _url(host: str, settings: Settings) -> str:
    return f"{'https' if settings.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{settings.port}"


def _address_on_the_network() -> str | None:
    adapters = (found for name, found in psutil.net_if_addrs().items() if not name.startswith(_VIRTUAL_ADAPTERS))
    return next((each.address for found in adapters for each in found if each.family == socket.AF_INET), None)
