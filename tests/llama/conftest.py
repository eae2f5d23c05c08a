import os

from harness.servers import ROOT

ENVIRONMENT = ROOT / ".venv-llama"
MODELS = ENVIRONMENT / "models"
# LLAMA_BIN names the folder of another build to test.
BIN = os.environ.get("LLAMA_BIN", ENVIRONMENT / "llama.cpp" / "bin")
VARIABLES = {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "LLAMA_ARG_THREADS": "1",  # beside other tests, two would spend their time waiting for each other
    "OMNIBOOTH_STALL_SECONDS": "300",  # this build can take minutes over a picture, and that is no hang
    "OMNIBOOTH_RESTART_WAIT_SECONDS": "280",  # and its warm-up has a picture
}


def on_llama_cpp(model, **keys):
    return {"role": "respond", "kind": "llama.cpp", "model": str(model), **keys}
