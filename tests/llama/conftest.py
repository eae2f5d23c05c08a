import os

from harness.servers import ROOT

ENVIRONMENT = ROOT / ".venv-llama"
MODELS = ENVIRONMENT / "models"
# LLAMA_BIN names the folder of another build to test.
BIN = os.environ.get("LLAMA_BIN", ENVIRONMENT / "llama.cpp" / "bin")
VARIABLES = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def on_llama_cpp(model, **keys):
    return {"role": "respond", "kind": "llama.cpp", "model": str(model), **keys}
