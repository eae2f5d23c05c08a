"""Every use of a name that Gradio does not document. tests/unit/test_gradio_private.py holds each."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from gradio import component_meta, networking, utils

from backend.api.serving import own_host
from backend.config.settings import Settings
from backend.errors import SetupError, first_line

# Gradio would write a .pyi file beside each of our components, and type checkers would read that instead.
component_meta.create_or_modify_pyi = lambda *_: None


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
    """Raises Gradio's cap on concurrent events, which holds even for async ones with no concurrency_limit."""
    blocks.max_threads = count


def poll_the_queue_slowly(blocks: gr.Blocks) -> None:
    """Gradio's queue would wake the event loop a thousand times a second. The page's own events skip it."""
    blocks._queue.sleep_when_free, blocks._queue.progress_update_sleep_when_free = 0.025, 0.1


class StaleEvent(KeyError):
    """An event whose number this build of the page does not have."""


class _Events(dict[int, Any]):
    def __missing__(self, number: int) -> Any:
        raise StaleEvent(number)


@contextmanager
def numbering_events_from(blocks: gr.Blocks, first: int) -> Iterator[None]:
    """Numbers this build's events from a base of its own, so that another build's number raises StaleEvent."""
    config = blocks.default_config
    before, config.fn_id, config.fns = config.fn_id, first, _Events(config.fns)
    yield
    config.fn_id = max(before, config.fn_id)


def forget_session(blocks: gr.Blocks, session_hash: str) -> None:
    """Drops what Gradio keeps for a session: each component's last update, such as a visitor's voice names."""
    holder = blocks.state_holder
    holder.session_data.pop(session_hash, None)
    holder.time_last_used.pop(session_hash, None)


def cache_folder() -> Path:
    return Path(utils.get_upload_folder()).resolve()


def is_an_output(blocks: gr.Blocks, file: Path) -> bool:
    """Whether a stock component of the page has handled this file."""
    return any(str(file) in files for files in blocks.temp_file_sets)


def check_files_first(blocks: gr.Blocks, check: Callable[[list[str], Any], None]) -> None:
    """Calls `check` with the files that an event's inputs name, and its request, before Gradio opens any.

    Gradio downloads a link that is given as a file to any component, even a text box.
    """
    process = blocks.process_api

    async def checked(block_fn: Any, inputs: list[Any], *arguments: Any, **keywords: Any) -> Any:
        check(list(_paths_in(inputs)), keywords["request"])
        return await process(block_fn, inputs, *arguments, **keywords)

    blocks.process_api = checked  # type: ignore[method-assign]


def _paths_in(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("path"), str):
        yield value["path"]
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)


class UntouchedFile(gr.File):
    """A file that Gradio neither copies nor keeps a record of."""

    is_template = True

    async def async_move_resource_to_block_cache(self, url_or_file_path: str | Path | None) -> str | None:
        return str(url_or_file_path)


class FileOrUrl(UntouchedFile):
    """An input whose value is an upload's path, or the string that the client gave.

    Declared as a file, it would have Gradio ask MCP clients for links, and write their data: URLs to disk under a
    name that all who send the same bytes share.
    """

    is_template = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.data_model = None

    def get_block_name(self) -> str:
        return "file"  # or the page would look for a front end of our own, and fail to load

    def api_info(self) -> dict[str, Any]:
        return {"type": "string"}

    def preprocess(self, payload: Any) -> str | None:
        given = payload.get("path") if isinstance(payload, dict) else payload
        return str(given) if given else None
