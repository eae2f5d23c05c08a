"""Which model a checkpoint is, which profile a machine gets, and what the owner is told."""

import pytest
from backend.config.memory_plan import plan_memory
from backend.engines.vllm import VllmLauncher

from backend.admission.capabilities import Task
from backend.admission.identify import family_from_metadata, family_from_path, task_from_metadata, task_from_path
from backend.config.hardware import Card, choose_profile, find_card
from backend.config.profile import EngineSpec, load_profile
from backend.engines.process import Children
from backend.errors import SetupError


@pytest.mark.parametrize(
    ("path", "task"),
    [
        ("Qwen/Qwen3-TTS-12Hz-0.6B-Base", Task.CLONE),
        ("/runs/Qwen3-TTS-12Hz-1.7B-CustomVoice/20260623_01", Task.PRESET),
        ("/base_models/qwen3_tts_voice_design", Task.DESIGN),
        ("/x/Qwen3-TTS-Base/tuned-CustomVoice", Task.PRESET),
        ("/base_models/tuned", None),
        ("/srv/database/tuned", None),
        ("/x/tts-CustomVoice-to-VoiceDesign", None),
    ],
)
def test_a_variant_comes_from_whole_parts_of_a_path_leaf_first(path, task):
    assert task_from_path(path) == task


@pytest.mark.parametrize(
    ("path", "family"),
    [
        ("fixie-ai/ultravox-v0_6-gemma-3-27b", "ultravox"),
        ("google/gemma-3n-E2B-it", "gemma3n"),
        ("/gemma-4/gemma-3-4b", "gemma3"),
    ],
)
def test_a_family_comes_from_a_path(path, family):
    assert family_from_path(path, "respond").name == family


def test_metadata_beats_a_path_and_a_profile_cannot_overrule_it():
    spec = EngineSpec(role="speak", kind="vllm-omni", model="/x/Qwen3-TTS-CustomVoice")
    assert task_from_metadata(spec, {"tts_model_type": "base"}) == Task.CLONE
    with pytest.raises(SetupError, match="Remove the key"):
        task_from_metadata(spec.model_copy(update={"variant": "VoiceDesign"}), {"tts_model_type": "base"})
    chat = EngineSpec(role="respond", kind="vllm", model="/x/gemma-3")
    assert family_from_metadata(chat, {"model_type": "gemma4"}).name == "gemma4"


@pytest.mark.parametrize(
    ("card", "name", "why"),
    [
        (Card("L4", 22.5, "580.65"), "gpu", "L4"),
        (Card("H100", 79.6, "590.1"), "gpu-full", "80 GB"),
        (Card("RTX 3060", 12, "580.65"), "cpu", "24 GB card"),
        (Card("H100", 79.6, "550.54"), "cpu", "install 580"),
    ],
)
def test_auto_picks_a_profile_that_fits_and_says_why(card, name, why):
    profile = choose_profile("auto", card)
    assert (profile.name, why in profile.why) == (name, True)
    shares = plan_memory(profile, card, own_build=False)
    assert sum(shares.values()) <= 0.92
    assert all(share * card.total_gb > profile.engines[name].memory_gb - 0.1 for name, share in shares.items())


@pytest.mark.parametrize(
    ("card", "cure"),
    [
        (Card("T4", 15, "580.1"), r"gemma 13.5 \+ qwen-clone 6.5 \+ reserve 1.5 = 21.5 GB, and it has 15.0"),
        (Card("L4", 22.5, "535.1"), "install 580"),
        (None, "--profile cpu"),
    ],
)
def test_a_profile_that_cannot_run_is_refused(card, cure):
    with pytest.raises(SetupError, match=cure):
        plan_memory(load_profile("gpu"), card, own_build=False)


def test_the_card_is_read_from_the_driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\necho "NVIDIA A10G, 23028, 580.65.06"')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_card() == Card("NVIDIA A10G", 23028 / 1024, "580.65.06")


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "close other programs"),
        ("ValueError: No available memory for the cache blocks.", "memory_gb"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 12020).", "newest"),
        ("OSError: You are trying to access a gated repo.", "HF_TOKEN"),
        ("vllm: error: unrecognized arguments: --fast", "--fast"),
        ("KeyError: 'vocab_size'", "vocab_size"),
    ],
)
def test_a_failed_start_gets_one_sentence(tmp_path, line, cure):
    launcher = VllmLauncher("gemma", load_profile("gpu").engines["gemma"], 0.5, None, Children(tmp_path))
    assert cure in launcher.diagnose(["INFO Starting", line, "RuntimeError: Engine core initialization failed."])
