"""Puts the app on its port, and says where it is."""

import logging
import os
import secrets
import socket
import sys
import webbrowser

import uvicorn
from gradio.networking import setup_tunnel
from starlette.types import ASGIApp

from backend.errors import SetupError
from backend.settings import Settings, on_a_space

log = logging.getLogger(__name__)

_EVERY_ADDRESS = ("0.0.0.0", "::")


def take_port(settings: Settings) -> socket.socket:
    """Before anything slow, so that a taken port is the first thing that the owner hears of."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        raise SetupError(
            f"Port {settings.port} on {settings.host} cannot be used ({error.strerror}). "
            "Stop what is using it, or choose another with --port."
        ) from error


def serve(app: ASGIApp, port: socket.socket, settings: Settings) -> None:
    host = "127.0.0.1" if settings.host in _EVERY_ADDRESS else settings.host
    address = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    log.info("Omnibooth is at %s", address)
    if settings.share:
        log.info("Anyone can reach it at %s", _tunnel(host, settings.port))
    elif not settings.on_loopback and not on_a_space():
        log.warning("Browsers on other machines give a plain HTTP page no microphone. Use --share, or HTTPS.")
    if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        webbrowser.open(address)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2, timeout_keep_alive=30)
    uvicorn.Server(config).run([port])


def _tunnel(host: str, port: int) -> str:
    try:
        return str(setup_tunnel(host, port, secrets.token_urlsafe(32), None, None))
    except Exception as error:  # Gradio raises plain RuntimeError and whatever its transport does
        raise SetupError(
            f"--share could not open Gradio's tunnel ({error}). Check the network, or leave it out."
        ) from error
