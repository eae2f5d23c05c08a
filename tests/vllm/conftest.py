import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.servers import ROOT

HERE = Path(__file__).parent
ENVIRONMENT = ROOT / ".venv-vllm"
VARIABLES = {
    "OMNIBOOTH_VLLM_ENV": str(ENVIRONMENT),
    "CUDA_VISIBLE_DEVICES": "",
    "LD_PRELOAD": str(ENVIRONMENT / "lib" / "libstdc++.so.6"),
    "PYTHONDONTWRITEBYTECODE": "",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # no worker process beside the engine's, as on one card
    "VLLM_NO_USAGE_STATS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
}


def vllm_python(script, *arguments):
    return [ENVIRONMENT / "bin" / "python", HERE / script, *map(str, arguments)]


def run(command, **variables):
    done = subprocess.run(command, env=os.environ | VARIABLES | variables, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    run(
        vllm_python(
            "tiny_checkpoints.py", folder, *"gemma3 gemma3n gemma4 ultravox ultravox_gemma3 ultravox_llama4".split()
        )
    )
    return folder


@pytest.fixture(scope="session")
def workstation(tmp_path_factory):
    """Variables that give the app's own Python the "workstation" extra, whose PyPI build needs a CUDA torch."""
    folder = tmp_path_factory.mktemp("workstation")
    for pattern in ("torchvision*", "timm*"):
        for package in ENVIRONMENT.glob(f"lib/python3.11/site-packages/{pattern}"):
            (folder / package.name).symlink_to(package)
    if sys.version_info[:2] != (3, 11):
        pytest.skip("borrows a torchvision that is built for Python 3.11")
    return VARIABLES | {"PYTHONPATH": f"{folder}{os.pathsep}{ROOT}"}
