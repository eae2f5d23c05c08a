"""Which profile a machine gets, how its card is shared, and what its owner is told."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.commands import auto_profile as auto
from backend.commands.auto_profile import choose_profile
from backend.config import gpu_plan
from backend.config.gpu_plan import REQUIREMENTS, plan_gpu, python_for_vllm
from backend.config.hardware import Card, card_memory_by_process, find_card
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.errors import SetupError
from harness.servers import free_port, run_command
from tests.hubs import gated_hub

L4, H100 = Card("L4", 22.5, 22.0, "580.65", 8.9), Card("H100", 79.6, 79.1, "590.1", 9.0)
OWN_BUILD = Path("a-vllm-for-other-hardware")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Puts a shell script on a PATH that otherwise has only a C compiler."""

    def add(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    add("gcc")
    return add


@pytest.fixture
def pick(programs, monkeypatch):
    def pick(card, cores=2, memory=8, **settings):
        monkeypatch.setattr(auto, "usable_cores", lambda: cores)
        monkeypatch.setattr(auto, "memory_gb", lambda: memory)
        return choose_profile(Settings(**settings), card)

    monkeypatch.setattr(auto, "is_apple_silicon", lambda: False)
    return pick


@pytest.mark.parametrize(
    ("card", "name", "why"),
    [
        (L4, "gpu", "L4"),
        (H100, "gpu-full", "79 GB free"),
        (replace(H100, free_gb=40), "gpu", "40 GB free"),
        (replace(L4, free_gb=20), "cpu", "close the programs"),
        (Card("RTX 3060", 12, 11.5, "580.65", 8.6), "cpu", "put llama-server on PATH"),
        (Card("TITAN RTX", 24, 23.5, "580.65", 7.5), "cpu", "bfloat16"),
        (replace(H100, driver="550.54"), "cpu", "install 580"),
        (None, "cpu", "no NVIDIA GPU"),
    ],
)
def test_auto_picks_a_profile_that_can_start_and_says_why(pick, card, name, why):
    profile = pick(card)
    assert (profile.name, why in profile.why) == (name, True), profile.why


@pytest.mark.parametrize(
    ("card", "cores", "memory", "name"),
    [
        (None, 8, 15.3, "laptop"),
        (None, 4, 32, "cpu-large"),
        (None, 2, 14.9, "cpu-large"),
        (None, 2, 11.6, "cpu"),
        (None, 8, 7.6, "cpu"),
        (Card("RTX 3060", 12, 11.5, "550.1", 8.6), 4, 16, "laptop"),
        (L4, 8, 32, "gpu"),
    ],
)
def test_auto_picks_the_laptop_where_it_is_strong_enough_and_else_says_how(pick, programs, card, cores, memory, name):
    assert ("brew install llama.cpp" in pick(card, cores, memory).why) == (name == "laptop")
    programs("llama-server")
    assert pick(card, cores, memory).name == name


@pytest.mark.slow
@pytest.mark.parametrize(("token", "has_ultravox"), [("", False), ("another", False), ("accepted", True)])
def test_auto_picks_a_gated_model_only_with_a_token_that_opens_it(tmp_path, programs, token, has_ultravox):
    programs("nvidia-smi", 'echo "H100, 81559, 81000, 580.65.06, 9.0"')
    with gated_hub(tmp_path / "home", opened_by="accepted") as variables:
        flags = ["doctor", "--data-dir", tmp_path, "--port", str(free_port())]
        said = run_command(*flags, **variables | {"HF_TOKEN": token}).stdout
    plan = next(line for line in said.splitlines() if "Memory plan" in line)
    assert ("gemma" in plan, "ultravox" in plan, "left out until HF_TOKEN" in said) == (
        True,
        has_ultravox,
        not has_ultravox,
    )


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["gpu", "gpu-full"]), st.floats(16, 190), st.floats(0.5, 1))
def test_a_plan_gives_each_engine_its_need_out_of_what_is_free(name, total, free_share):
    profile, card = load_profile(name), replace(L4, total_gb=total, free_gb=total * free_share)
    needs = {name: spec.memory_gb for name, spec in profile.engines.items() if spec.memory_gb}
    if sum(needs.values()) + 1.5 > card.free_gb:
        with pytest.raises(SetupError, match="GB free"):
            plan_gpu(profile, card, OWN_BUILD)
    else:
        plan = plan_gpu(profile, card, OWN_BUILD)
        assert all(plan[name] >= need - 1e-9 for name, need in needs.items())
        assert sum(plan.values()) <= max(sum(needs.values()), card.free_gb - 2.5) + 1e-9


@pytest.mark.parametrize(
    ("card", "cure"),
    [
        (
            Card("A4000", 16, 15, "580.1", 8.6),
            r"gemma 13.5 \+ qwen-clone 6.5 \+ reserve 1.5 = 21.5 GB.*smaller",
        ),
        (replace(L4, free_gb=21), "21.0 of 22.5 GB free: close the programs"),
        (replace(L4, driver="535.1"), "install 580"),
        (replace(L4, compute_capability=7.0), "bfloat16"),
        (None, "--profile cpu"),
    ],
)
def test_a_card_that_cannot_work_is_refused_in_one_sentence(card, cure):
    with pytest.raises(SetupError, match=cure) as refusal:
        plan_gpu(load_profile("gpu"), card, None)
    assert ". " not in str(refusal.value)


@pytest.mark.parametrize(("suffix", "name"), [("", "cpu"), ("+cu129", "gpu")])
@pytest.mark.parametrize("card", [replace(L4, driver="550.54"), Card("V100", 32, 31.5, "580.65", 7.0)])
def test_an_environment_with_our_vllm_keeps_the_checks_of_driver_and_card(pick, tmp_path, card, suffix, name):
    version = re.search(r"vllm\[audio\]==(.*)", REQUIREMENTS.read_text())[1] + suffix
    (installed := tmp_path / f"lib/python3.11/site-packages/vllm-{version}.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text(f"Name: vllm\nVersion: {version}\n")
    assert pick(card, vllm_env=tmp_path).name == name


@pytest.mark.parametrize(("capability", "name"), [(6.1, "cpu"), (7.5, "cpu"), (8.6, "workstation")])
def test_auto_gives_gemma_to_torch_only_on_a_card_with_bfloat16(pick, monkeypatch, capability, name):
    monkeypatch.setattr(auto, "find_spec", bool)
    assert pick(Card("Sixteen", 16, 15.5, "580.65", capability)).name == name


@pytest.mark.parametrize("name", ["cpu", "cpu-large"])
def test_the_cpu_profiles_stay_on_the_processor(name):
    assert {spec.device for spec in load_profile(name).engines.values() if spec.role == "respond"} == {"cpu"}


def test_each_processs_share_of_the_card_is_read_from_the_driver(programs):
    programs("nvidia-smi", 'case "$*" in *query-compute-apps=pid,used_memory*) echo "7, 2048"; echo "9, [N/A]";; esac')
    assert card_memory_by_process() == {7: 2}


def test_a_python_that_is_too_new_gives_way_to_an_older_one_or_is_refused(programs, tmp_path, monkeypatch):
    assert python_for_vllm() == sys.executable
    monkeypatch.setattr(gpu_plan, "_NEWEST_PYTHON", (3, 10))
    with pytest.raises(SetupError, match=r"does not run on Python 3\.\d+: install python3\.13"):
        plan_gpu(load_profile("gpu"), L4, None)
    programs("python3.12", "exit 1")  # and it has no headers
    with pytest.raises(SetupError, match=r"Python\.h.*python3\.12.*python3-dev"):
        plan_gpu(load_profile("gpu"), L4, None)
    (tmp_path / "gcc").unlink()
    with pytest.raises(SetupError, match="C compiler"):
        plan_gpu(load_profile("gpu"), L4, None)


def test_the_card_is_read_from_the_driver_even_an_old_one(programs):
    assert find_card() is None
    programs("nvidia-smi", 'echo "NVIDIA A10G, 23028, 22000, 580.65.06, 8.6"')
    assert find_card() == Card("NVIDIA A10G", 23028 / 1024, 22000 / 1024, "580.65.06", 8.6)
    programs("nvidia-smi", 'case "$*" in *compute_cap*) exit 2;; esac; echo "Tesla K80, 11441, 11441, 470.82"')
    assert find_card().driver_is_too_old
