"""Which model a checkpoint is."""

import pytest

from backend.config.profile import EngineSpec
from backend.errors import SetupError
from backend.gate.capabilities import Task
from backend.gate.identify import (
    family_from_metadata,
    family_from_path,
    family_from_template,
    task_from_metadata,
    task_from_path,
)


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
    assert family_from_metadata(chat, {"model_type": "gemma4_unified"}).name == "gemma4"


@pytest.mark.parametrize(
    ("template", "family"),
    [
        ("'<start_of_turn>' + role + '<start_of_image>'", "gemma3"),
        ("'<start_of_turn>' + '<audio_soft_token>' + '<start_of_image>'", "gemma3n"),
        ("'<|turn>' + role", "gemma4"),
        ("'<|im_start|>' + role", None),
    ],
)
def test_a_family_comes_from_a_chat_template(template, family):
    assert getattr(family_from_template(template), "name", None) == family
