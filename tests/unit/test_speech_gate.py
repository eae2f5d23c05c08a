"""The task/voice gate, over the whole product of what can be asked and what can be loaded."""

from dataclasses import replace
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.engines.wire import omni_speech_body
from backend.errors import BadInput, Incompatible
from backend.gate.capabilities import Task
from backend.gate.families import FAMILIES
from backend.gate.jobs import Reference
from backend.gate.requests import VoiceRequest
from backend.gate.speech import admit_clause, freeze_voicing, route_speech
from backend.media.data_urls import from_data_url

QWEN = FAMILIES["qwen3-tts"].capabilities
CHECKPOINTS = {
    "base": replace(QWEN, model="Q-Base", task=Task.CLONE, server_voices=("uploaded",), takes_x_vector=True),
    "custom": replace(QWEN, model="Q-Custom", task=Task.PRESET, presets=("ryan",), takes_instructions=True),
    "design": replace(QWEN, model="Q-Design", task=Task.DESIGN, takes_instructions=True),
}
STORED, INLINE, BUNDLED = Reference(b"stored", "its words"), Reference(b"inline", "words"), Reference(b"ours", "hi")
# Each kind of voice: how it is asked for, and the task that it means.
VOICES = {
    "default": ({"voice": "default"}, None),
    "preset": ({"voice": "RYAN"}, Task.PRESET),
    "stored": ({"voice": "voice_1"}, Task.CLONE),
    "on the server": ({"voice": "Uploaded"}, Task.CLONE),
    "inline": ({"ref_audio": b"inline"}, Task.CLONE),
    "inline with a label": ({"ref_audio": b"inline", "voice": "ryan"}, Task.CLONE),
    "unknown": ({"voice": "nobody"}, None),
}
OPTIONS = {"instructions": "Calmly.", "ref_text": "words", "x_vector_only": True, "language": "fr", "speed": 1.5}
EVERY_SET_OF_OPTIONS = [dict(chosen) for n in range(len(OPTIONS) + 1) for chosen in combinations(OPTIONS.items(), n)]
EVERY_FLEET = [dict(chosen) for n in (1, 2, 3) for chosen in combinations(CHECKPOINTS.items(), n)]


def through_the_gate(kind, task, options, loaded, text="Hello there."):
    request = VoiceRequest(task=task, **VOICES[kind][0], **options)
    route = route_speech(request, kind == "stored", loaded, loaded)
    reference = None
    if route.task == Task.CLONE and not route.label:
        reference = INLINE if request.ref_audio else STORED if kind == "stored" else BUNDLED
    (job,) = admit_clause(freeze_voicing(request, route, loaded[route.engine], reference), text)
    return route, omni_speech_body(job)


def can_be_done(kind, task, options, capabilities):
    """The rules as the docs state them, for one checkpoint."""
    meant = VOICES[kind][1]
    return (
        kind != "unknown"
        and task in (None, capabilities.task)
        and meant in (None, capabilities.task)
        and ("instructions" not in options or capabilities.takes_instructions)
        and ("instructions" in options or capabilities.task != Task.DESIGN)
        and ("ref_text" not in options or kind.startswith("inline"))
        and ("x_vector_only" not in options or (capabilities.task == Task.CLONE and kind != "on the server"))
    )


@pytest.mark.parametrize("kind", VOICES)
def test_exactly_the_compatible_requests_pass_and_go_out_as_they_were_checked(kind):
    for task, options, loaded in product([None, *Task], EVERY_SET_OF_OPTIONS, EVERY_FLEET):
        able = [name for name, capabilities in loaded.items() if can_be_done(kind, task, options, capabilities)]
        if not able:
            with pytest.raises(BadInput):
                through_the_gate(kind, task, options, loaded)
            continue
        route, body = through_the_gate(kind, task, options, loaded)
        assert route.engine in able
        assert body["task_type"] == loaded[route.engine].task == (task or route.task)
        assert body.get("instructions") == options.get("instructions")
        assert ("voice" in body) + ("ref_audio" in body) == (route.task != Task.DESIGN)
        assert ("ref_text" in body) + ("x_vector_only_mode" in body) == ("ref_audio" in body)


def test_a_stored_voice_is_never_passed_off_as_a_preset():
    with pytest.raises(BadInput, match="means task_type Base, but CustomVoice was asked for"):
        through_the_gate("stored", Task.PRESET, {}, CHECKPOINTS)


def test_a_preset_is_never_taken_for_a_stored_voice_of_the_same_name():
    assert route_speech(VoiceRequest("ryan"), True, CHECKPOINTS, CHECKPOINTS).task == Task.PRESET


def test_a_refusal_names_what_is_loaded_what_it_does_and_what_to_load():
    with pytest.raises(Incompatible, match=r"Q-Custom.*preset voices.*ryan") as refusal:
        through_the_gate("stored", None, {}, {"custom": CHECKPOINTS["custom"]})
    assert refusal.value.advice.endswith("Base checkpoint.")


def test_no_label_goes_with_an_inline_reference():
    # https://github.com/vllm-project/vllm-omni/issues/6970
    _, body = through_the_gate("inline with a label", None, {}, CHECKPOINTS)
    assert "voice" not in body
    assert from_data_url(body["ref_audio"], "") == b"inline"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.sampled_from(list(VOICES)),
    st.sampled_from([None, *Task]),
    st.sampled_from(EVERY_SET_OF_OPTIONS),
    st.sampled_from(EVERY_FLEET),
    st.lists(st.text(min_size=1, max_size=40), min_size=2, max_size=3),
)
def test_no_text_changes_the_voice_that_was_checked(kind, task, options, loaded, texts):
    if not any(can_be_done(kind, task, options, capabilities) for capabilities in loaded.values()):
        return
    bodies = [through_the_gate(kind, task, options, loaded, text)[1] for text in texts]
    voices = [{key: value for key, value in body.items() if key not in ("input", "language")} for body in bodies]
    assert all(voice == voices[0] for voice in voices)
    assert not any("<|im_end|>" in body["input"] for body in bodies)
