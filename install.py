"""Installs Omnibooth into .venv: python install.py [workstation].

It uses only the standard library and old syntax, so that a Python that cannot work can still say so.
"""

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")

_OLDEST_PYTHON, _NEWEST_PYTHON = (3, 11), (3, 14)
_OLDEST_MACOS, _OLDEST_GLIBC = 14, 28
_CPU_BUILDS = "https://download.pytorch.org/whl/cpu/{}/"
_ANOTHER_PYTHON = "name another, as in `make run PYTHON=python3.12`."


def system_problem() -> str:
    """Why the pinned packages have no wheels for this system, or an empty string."""
    system, machine = platform.system(), platform.machine()
    if system == "Darwin":
        if machine != "arm64":
            return "On a Mac, Omnibooth needs Apple silicon, and this Python is for Intel: use an arm64 one, or Linux."
        if int(platform.mac_ver()[0].partition(".")[0]) < _OLDEST_MACOS:
            return f"Omnibooth needs macOS {_OLDEST_MACOS} or later, and this is {platform.mac_ver()[0]}: update it."
        return ""
    if system != "Linux" or machine not in ("x86_64", "aarch64"):
        return f"Omnibooth does not run on {system} {machine}: use 64-bit Linux (on Windows, WSL) or Apple silicon."
    library, version = platform.libc_ver()
    if library != "glibc" or int(version.split(".")[1]) < _OLDEST_GLIBC:
        return f"Omnibooth needs glibc 2.{_OLDEST_GLIBC} or later: use Ubuntu 20.04, Debian 10, RHEL 8 or a newer one."
    return ""


def python_problem() -> str:
    """Why this Python cannot run the app, or an empty string."""
    if not _OLDEST_PYTHON <= sys.version_info[:2] <= _NEWEST_PYTHON:
        return f"Omnibooth needs Python 3.11 to 3.14, and this is {platform.python_version()}: {_ANOTHER_PYTHON}"
    if platform.python_implementation() != "CPython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return f"Omnibooth needs the ordinary CPython, not PyPy or a free-threaded build: {_ANOTHER_PYTHON}"
    if not importlib.util.find_spec("ensurepip"):
        return f"This Python cannot make a virtual environment: run `apt install python3-venv`, or {_ANOTHER_PYTHON}"
    return ""


def make_venv() -> None:
    """Creates .venv, and empties one that another Python made."""
    is_ours = f"import pip, sys; sys.exit((sys.base_prefix, sys.version) != {(sys.base_prefix, sys.version)!r})"
    if not Path(PYTHON).exists() or subprocess.call([PYTHON, "-c", is_ours], stderr=subprocess.DEVNULL):
        subprocess.check_call([sys.executable, "-m", "venv", "--clear", str(VENV)])


def install_torch(workstation: bool) -> None:
    """Installs torch's CPU build, because PyPI's brings CUDA on Linux. Only `workstation` uses a card from torch."""
    listed = (ROOT / "requirements.txt").read_text() + (ROOT / "pyproject.toml").read_text()
    pins = dict(re.findall(r"\b(torch|torchvision)==([\d.]+)", listed))
    if not workstation and any(VENV.glob(f"lib/*/site-packages/torch-{pins['torch']}*.dist-info")):
        return  # it may be the CUDA build of an earlier `make workstation`
    if not (workstation and _has_card()):
        wanted = []
        for name in ("torch", "torchvision") if workstation else ("torch",):
            wanted += ["--find-links", _CPU_BUILDS.format(name), f"{name}=={pins[name]}+cpu"]
        if _pip_install("--no-deps", "--retries", "2", *wanted):
            return
        print("torch's CPU build cannot be fetched, so PyPI's is used, with 2.7 GB of CUDA.", file=sys.stderr)
    _require(f"torch==={pins['torch']}")  # three signs, which "+cpu" does not satisfy


def _has_card() -> bool:
    return bool(shutil.which("nvidia-smi")) and not subprocess.call(["nvidia-smi", "-L"], stdout=subprocess.DEVNULL)


def _pip_install(*arguments: str) -> bool:
    # Compiling every module would double the install, and most are never imported.
    flags = ["--disable-pip-version-check", "--no-compile"]
    return not subprocess.call([PYTHON, "-m", "pip", "install", *flags, *arguments])


def _require(*arguments: str) -> None:
    if not _pip_install(*arguments):
        sys.exit("The install failed, as pip says above: check the network and the disk, and run the command again.")


def main() -> None:
    problem, workstation = system_problem() or python_problem(), sys.argv[1:] == ["workstation"]
    if problem:
        sys.exit(problem)
    os.chdir(ROOT)
    make_venv()
    if platform.system() == "Linux":
        install_torch(workstation)
    _require("--editable", ".[workstation]" if workstation else ".")


if __name__ == "__main__":
    main()
