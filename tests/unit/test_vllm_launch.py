"""How vLLM is launched, and what its failures mean. tests/vllm puts the same to vLLM's own code."""

import asyncio
import ctypes.util
import subprocess
from dataclasses import replace

import pytest

from backend.config.hardware import Card
from backend.config.profile import EngineSpec
from backend.config.settings import Settings
from backend.engines.kinds import vllm
from backend.engines.kinds.base import Host
from backend.engines.kinds.vllm_log import diagnose
from backend.engines.process import Children
from backend.errors import SetupError
from harness.servers import cpu_engines, run_command, running_app, wait_until, write_profile
from tests.hubs import gated_hub

L4 = Card("L4", 22.5, 22, "580.65", 8.9)
# As Triton 3.7 and FlashInfer 0.6 end. The tests' CPU build of vLLM has neither.
TRITONS_GCC = "CalledProcessError: Command '['/usr/bin/gcc', 'cuda_utils.c', '-l:libcuda.so.1']' returned non-zero"


def kind(tmp_path, **keys):
    spec = EngineSpec(role="respond", kind="vllm", model="google/gemma-4-E2B-it", memory_gb=13, **keys)
    return vllm.Vllm("gemma", spec, Host(Settings(data_dir=tmp_path), Children(tmp_path), L4, {"gemma": 15}))


def flag(command, name):
    return command.arguments[command.arguments.index(name) + 1]


def test_the_owners_own_variables_win(tmp_path, monkeypatch):
    ours = {"VLLM_USE_FLASHINFER_SAMPLER": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    theirs = {"VLLM_USE_FLASHINFER_SAMPLER": "1", "CUDA_DEVICE_ORDER": "FASTEST_FIRST"}
    for name in ours:
        monkeypatch.delenv(name, raising=False)
    assert kind(tmp_path).command(1).variables().items() >= ours.items()
    for name, value in theirs.items():
        monkeypatch.setenv(name, value)
    assert kind(tmp_path).command(1).variables().items() >= theirs.items()


def test_a_revision_pins_the_weights_and_the_code(tmp_path):
    command = kind(tmp_path, revision="c" * 40).command(1)
    assert flag(command, "--revision") == flag(command, "--code-revision") == "c" * 40


@pytest.mark.parametrize(("free_gb", "share"), [(22, 0.666), (14.5, 0.622), (13, None)])
def test_a_launch_asks_only_for_memory_that_is_free_at_that_moment(tmp_path, monkeypatch, free_gb, share):
    monkeypatch.setattr(vllm, "find_card", lambda: replace(L4, free_gb=free_gb))
    monkeypatch.setattr(vllm, "_SECONDS_TO_FREE_MEMORY", 1)

    async def launch(gemma):
        async with gemma.starting(lambda *_: None):
            return float(flag(gemma.command(1), "--gpu-memory-utilization"))

    if share:
        assert asyncio.run(launch(kind(tmp_path))) == share
    else:
        with pytest.raises(SetupError, match=r"now has 13\.0 GB free"):
            asyncio.run(launch(kind(tmp_path)))


@pytest.mark.slow
def test_a_model_that_runs_its_repositorys_code_warns_unless_it_is_pinned(tmp_path):
    ultravox = {"role": "respond", "kind": "vllm", "model": "maker/ultravox-v1"}
    engines = {
        "loose": ultravox,
        "branch": ultravox | {"revision": "main"},
        "pinned": ultravox | {"revision": "c" * 40},
    }
    with gated_hub(tmp_path) as variables:
        variables["OMNIBOOTH_VLLM_ENV"] = str(tmp_path)
        with running_app(write_profile(tmp_path, **engines), tmp_path / "data", env=variables, ready=False) as app:
            wait_until(lambda: all(engine["state"] == "failed" for engine in app.health()["engines"].values()))
    assert [f"{name}: maker/ultravox-v1 runs code" in app.log for name in engines] == [True, True, False]


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("RuntimeError: Could not find nvcc and default cuda_home='/usr/local/cuda' doesn't exist", "CUDA toolkit"),
        ("RuntimeError: Failed to find C compiler. Please specify via CC environment variable", "build-essential"),
        ("AssertionError: libcuda.so cannot found!", "no GPU"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "close other programs"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 12020).", "newest"),
        ("OSError: You are trying to access a gated repo.", "HF_TOKEN"),
        ("vllm: error: unrecognized arguments: --fast", "--fast"),
        ("KeyError: 'vocab_size'", "vocab_size"),
    ],
)
def test_a_failed_start_gets_one_sentence(line, cure):
    assert cure in diagnose(["INFO Starting", line, "RuntimeError: Engine core initialization failed."], "it", "log")


def test_a_missing_python_header_is_not_taken_for_a_missing_gpu():
    command = ["gcc", "-fsyntax-only", "-xc", "-"]
    said = subprocess.run(command, input="#include <Python.h>", capture_output=True, text=True).stderr
    assert "python3-dev" in diagnose([*said.splitlines(), TRITONS_GCC], "it", "log")
    assert "no GPU" not in diagnose([TRITONS_GCC], "it", "log")


@pytest.mark.slow
def test_whisper_on_cuda_says_what_it_lacks_before_its_first_request(tmp_path):
    profile = write_profile(tmp_path, whisper=cpu_engines("whisper")["whisper"] | {"device": "cuda"})
    said = run_command("download", "--profile", profile, "--data-dir", tmp_path, CUDA_VISIBLE_DEVICES="").stdout
    assert ("finds no GPU" if ctypes.util.find_library("cublas") == "libcublas.so.12" else "whisper-cuda") in said
