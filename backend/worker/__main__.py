"""Serves one engine of a profile: python -m backend.worker NAME PORT FITS_DIR SPEC_JSON."""

import logging
import os
import sys
import threading
from pathlib import Path

import uvicorn

from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.wire.status_lines import failure_line, progress_line
from backend.worker.cores import release_freed_memory
from backend.worker.loading import load_model
from backend.worker.server import WorkerState, create_worker_app


def main(name: str, port: str, fits_dir: str, spec_json: str) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    spec = EngineSpec.model_validate_json(spec_json)
    state = WorkerState(name)

    def load() -> None:
        try:
            model = load_model(spec, Path(fits_dir), lambda *progress: print(progress_line(*progress), flush=True))
            release_freed_memory()
            state.serve(model)
        except SetupError as error:
            logging.exception("The model cannot be loaded")
            print(failure_line(str(error)), flush=True)
            os._exit(1)
        except Exception:
            logging.exception("Loading failed")
            os._exit(1)

    threading.Thread(target=load, name="load", daemon=True).start()
    app = create_worker_app(state, spec.role, os.environ["VLLM_API_KEY"])
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", timeout_keep_alive=120)


if __name__ == "__main__":
    main(*sys.argv[1:])
