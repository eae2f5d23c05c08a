"""What the app depends on is declared, and what it downloads is pinned."""

import ast
import re
import sys
from fnmatch import fnmatch
from importlib.metadata import packages_distributions

import pytest

from assets import ASSETS
from backend.config.gpu_plan import CONSTRAINTS, REQUIREMENTS
from backend.config.profile import load_profile
from backend.errors import SetupError
from backend.hub import packages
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
    # FastAPI's forms, uvicorn's parsers, two models' files and the lists of blocked words.
    assert declared == used | {
        "python-multipart",
        "httptools",
        "websockets",
        "silero-vad",
        "resemble-perth",
        "glin-profanity",
    }


def test_vllms_lock_pins_every_package_and_agrees_with_its_requirements():
    locked = {line.partition(" ")[0] for line in CONSTRAINTS.read_text().splitlines() if not line.startswith("#")}
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in locked)
    wanted = re.findall(r"^([\w-]+)(?:\[\w+\])?(==.*)", REQUIREMENTS.read_text(), re.MULTILINE)
    assert len(wanted) == 3 and set(map("".join, wanted)) < locked


def test_the_docs_give_the_licence_of_every_model_in_a_built_in_profile():
    licences = (ROOT / "docs" / "models.md").read_text().partition("## Licences")[2]
    specs = [spec for path in (ASSETS / "profiles").glob("*.toml") for spec in load_profile(path.stem).engines.values()]
    models = {model.partition("@")[0] for spec in specs for model in (spec.model, spec.fallback or "") if "/" in model}
    named = re.findall(r"`([\w-]+/[^`]+)`", licences)
    assert [model for model in models if not any(fnmatch(model, pattern) for pattern in named)] == []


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
