"""Downloads an engine's model and prints where it is: python -m backend.engines.download SPEC_JSON."""

import sys
from dataclasses import astuple

from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.hub.checkpoints import whole_checkpoint
from backend.hub.gguf import fetch_gguf
from backend.wire.status_lines import failure_line, progress_line


def _report(detail: str, fraction: float | None) -> None:
    print(progress_line(detail, fraction), flush=True)


def main(spec: EngineSpec) -> None:
    try:
        if spec.kind == "llama.cpp":
            paths = astuple(fetch_gguf(spec.model, spec.revision, _report))
        else:
            paths = (whole_checkpoint(spec, _report),)
    except SetupError as error:
        sys.exit(failure_line(str(error)))
    for path in filter(None, paths):
        print(f"\nfile {path.absolute()}")


if __name__ == "__main__":
    main(EngineSpec.model_validate_json(sys.argv[1]))
