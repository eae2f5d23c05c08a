"""Downloads a checkpoint and prints its folder: python -m backend.engines.download MODEL."""

import sys

from backend.errors import SetupError
from backend.hub import fetch_checkpoint
from backend.status_lines import failure_line, progress_line

if __name__ == "__main__":
    try:
        folder = fetch_checkpoint(sys.argv[1], lambda *progress: print(progress_line(*progress), flush=True))
    except SetupError as error:
        sys.exit(failure_line(str(error)))
    print(f"\n{folder.absolute()}")
