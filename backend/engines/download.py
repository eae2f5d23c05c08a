"""Downloads a model and prints where it is: python -m backend.engines.download checkpoint|gguf MODEL REVISION."""

import sys
from dataclasses import astuple

from backend.errors import SetupError
from backend.hub.files import fetch_checkpoint
from backend.hub.gguf import fetch_gguf
from backend.wire.status_lines import failure_line, progress_line


def _report(detail: str, fraction: float | None) -> None:
    print(progress_line(detail, fraction), flush=True)


def main(what: str, model: str, revision: str) -> None:
    try:
        if what == "gguf":
            paths = astuple(fetch_gguf(model, revision or None, _report))
        else:
            paths = (fetch_checkpoint(model, _report, revision or None),)
    except SetupError as error:
        sys.exit(failure_line(str(error)))
    for path in filter(None, paths):
        print(f"\nfile {path.absolute()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
