"""What the app depends on is declared, and what it downloads is pinned."""

import ast
import re
import sys
from importlib.metadata import packages_distributions

import pytest

from assets import ASSETS
from backend.config.profile import load_profile
from backend.errors import SetupError
from backend.worker.voice_match import packages
from harness.servers import ROOT

# The Hub refuses these where the tests run, so no commit of theirs has been seen.
UNCHECKED = ("google/", "Qwen/", "fixie-ai/", "ggml-org/", "kyutai/")


def test_the_requirements_are_what_the_source_imports():
    imported = set()
    for file in [ROOT / "app.py", *ROOT.glob("backend/**/*.py"), *ROOT.glob("ui/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    others = imported - sys.stdlib_module_names - {"assets", "backend", "ui"}
    used = {providers[module][0].lower().replace("_", "-") for module in others}
    declared = set(re.findall(r"^([\w-]+)(?:\[\w+\])?==", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    # FastAPI's forms, uvicorn's sockets, the voice detector's model file and the lists of blocked words.
    assert declared == used | {"python-multipart", "websockets", "silero-vad", "glin-profanity"}


@pytest.mark.parametrize("name", [path.stem for path in (ASSETS / "profiles").glob("*.toml")])
def test_the_built_in_profiles_pin_every_model_that_could_be_checked(name):
    for spec in load_profile(name).engines.values():
        assert spec.model.startswith(UNCHECKED) or re.fullmatch("[0-9a-f]{40}", spec.revision)
        assert "/" not in (spec.fallback or "") or re.search("@[0-9a-f]{40}$", spec.fallback)


def test_an_npm_package_with_another_checksum_is_not_opened(tmp_path, monkeypatch):
    (npm := tmp_path / "npm").write_text("#!/bin/sh\necho altered > voices-1.0.0.tgz")
    npm.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="checksum"):
        packages.npm_files("voices@1.0.0", "0" * 64, ".bin", tmp_path)
