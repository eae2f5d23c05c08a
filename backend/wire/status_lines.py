"""Progress and failure lines, which a child process prints for the supervisor to parse."""

import json

_PROGRESS = "omnibooth-progress "
_FAILURE = "omnibooth-failure "


def progress_line(detail: str, fraction: float | None) -> str:
    return "\n" + _PROGRESS + json.dumps([detail, fraction])


def failure_line(message: str) -> str:
    return "\n" + _FAILURE + json.dumps(message)


def read_progress(line: str) -> tuple[str, float | None] | None:
    if not line.startswith(_PROGRESS):
        return None
    detail, fraction = json.JSONDecoder().raw_decode(line, len(_PROGRESS))[0]
    return detail, fraction


def read_failure(line: str) -> str | None:
    return str(json.JSONDecoder().raw_decode(line, len(_FAILURE))[0]) if line.startswith(_FAILURE) else None
