"""Every use of a name that Gradio does not document. tests/unit/test_gradio_private.py holds each."""

import secrets
from pathlib import Path

import gradio as gr
from gradio import component_meta, networking, utils

from backend.config.settings import Settings
from backend.errors import SetupError, first_line
from backend.serving import own_host

# Gradio would write a .pyi file beside each of our components, and type checkers would read that instead.
component_meta.create_or_modify_pyi = lambda *_: None  # type: ignore[assignment]


def open_tunnel(settings: Settings) -> str:
    """The public address for --share. Only `launch` offers it, and a mounted app is not launched."""
    try:
        return str(networking.setup_tunnel(own_host(settings), settings.port, secrets.token_urlsafe(32), None, None))
    except Exception as error:  # Gradio raises plain RuntimeError and whatever its transport does
        reason = first_line(error, 160)
        raise SetupError(
            f"--share could not open its tunnel ({reason}). Check the network, or leave it out."
        ) from error


def allow_events_at_once(blocks: gr.Blocks, count: int) -> None:
    """Gradio caps even async events at this, whatever their concurrency_limit."""
    blocks.max_threads = count


def forget_session(blocks: gr.Blocks, session_hash: str) -> None:
    """Gradio keeps the last update of each component for a session, such as the names of a visitor's voices."""
    holder = blocks.state_holder
    holder.session_data.pop(session_hash, None)
    holder.time_last_used.pop(session_hash, None)


def cache_folder() -> Path:
    return Path(utils.get_upload_folder()).resolve()


def is_an_output(blocks: gr.Blocks, file: Path) -> bool:
    """Whether a stock component of the page has handled this file."""
    return any(str(file) in files for files in blocks.temp_file_sets)


class UntouchedFile(gr.File):
    """A file that Gradio neither downloads nor copies. Its value is the path or link that the client gave."""

    is_template = True

    async def async_move_resource_to_block_cache(self, url_or_file_path: str | Path | None) -> str | None:
        return str(url_or_file_path)

    def preprocess(self, payload: gr.FileData | None) -> str | None:  # type: ignore[override]
        return payload.path if payload else None
