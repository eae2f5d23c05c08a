"""Model files that their makers publish inside a package, fetched by the owner's own pip or npm."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from backend.errors import SetupError, first_line

_DOWNLOAD_TIMEOUT_SECONDS = 600


def unpack_wheel(requirement: str, folder: Path) -> None:
    """Download a wheel and extract it into `folder`. Nothing is installed and none of its code runs."""
    options = ["--no-deps", "--only-binary", ":all:", "--retries", "1", "--disable-pip-version-check"]
    _download(f"pip download {requirement}", [sys.executable, "-m", "pip", "download", *options, requirement], folder)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)


def npm_files(package: str, sha256: str, suffix: str, folder: Path) -> None:
    """Download an npm package, verify it, and extract the files that end in `suffix` directly into `folder`."""
    if not (npm := shutil.which("npm")):
        raise SetupError("npm is not installed")
    _download(f"npm pack {package}", [npm, "pack", "--ignore-scripts", "--fetch-retries=0", package], folder)
    tarball = next(folder.glob("*.tgz"))
    if hashlib.sha256(tarball.read_bytes()).hexdigest() != sha256:
        raise SetupError("its checksum is not the published one")
    with tarfile.open(tarball) as archive:
        for member in archive:
            if member.name.endswith(suffix) and (file := archive.extractfile(member)):
                (folder / Path(member.name).name).write_bytes(file.read())


def _download(name: str, command: list[str], folder: Path) -> None:
    try:
        subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=_DOWNLOAD_TIMEOUT_SECONDS, check=True
        )
    except subprocess.TimeoutExpired as error:
        raise SetupError(f'"{name}" did not finish') from error
    except subprocess.CalledProcessError as error:
        reason = first_line(error.stderr, 160)
        raise SetupError(f'"{name}" failed ({reason})') from error
