"""What install.py refuses, and which torch it asks pip for. tests/install runs it for real."""

import platform
import sys
import tomllib

import pytest

import install
from harness.servers import ROOT


@pytest.mark.parametrize(
    ("system", "machine", "release", "cure"),
    [
        ("Linux", "x86_64", ("glibc", "2.28"), ""),
        ("Linux", "aarch64", ("glibc", "2.39"), ""),
        ("Darwin", "arm64", ("14.0",), ""),
        ("Linux", "x86_64", ("glibc", "2.17"), "glibc 2.28"),
        ("Linux", "x86_64", ("", ""), "glibc 2.28"),
        ("Linux", "armv7l", ("glibc", "2.36"), "64-bit"),
        ("Darwin", "x86_64", ("15.1",), "Apple silicon"),
        ("Darwin", "arm64", ("13.6.1",), "macOS 14"),
        ("Windows", "AMD64", (), "WSL"),
    ],
)
def test_a_system_with_no_wheels_is_refused_in_one_sentence(monkeypatch, system, machine, release, cure):
    for name, value in {"system": system, "machine": machine, "libc_ver": release, "mac_ver": release}.items():
        monkeypatch.setattr(platform, name, lambda value=value: value)
    problem = install.system_problem()
    assert bool(problem) == bool(cure) and cure in problem and ". " not in problem


def test_the_pythons_that_it_takes_are_those_of_the_package(monkeypatch):
    def is_taken(minor):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "version_info", (3, minor, 0))
            return not install.python_problem()

    assert list(filter(is_taken, range(6, 18))) == [11, 12, 13, 14]
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"] == ">=3.11,<3.15"


@pytest.mark.parametrize(
    ("workstation", "has_card", "is_reachable", "asked"),
    [
        (False, False, True, ["torch==2.13.0+cpu"]),
        (False, True, True, ["torch==2.13.0+cpu"]),
        (False, False, False, ["torch==2.13.0+cpu", "torch===2.13.0"]),
        (True, False, True, ["torch==2.13.0+cpu", "torchvision==0.28.0+cpu"]),
        (True, True, True, ["torch===2.13.0"]),
    ],
)
def test_cuda_comes_only_for_a_workstations_card_or_with_a_warning(
    tmp_path, monkeypatch, capsys, workstation, has_card, is_reachable, asked
):
    def pip(*arguments):
        calls.extend(word for word in arguments if word.startswith("torch"))
        return is_reachable or "--find-links" not in arguments

    calls = []
    for name, value in {"VENV": tmp_path, "_pip_install": pip, "_has_card": lambda: has_card}.items():
        monkeypatch.setattr(install, name, value)
    install.install_torch(workstation)
    assert (calls, "CUDA" in capsys.readouterr().err) == (asked, not is_reachable)
