import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.config.settings import Settings
from backend.errors import BadInput, ContextOverflow, Incompatible
from backend.gate.capabilities import Capabilities
from backend.gate.chat import admit_chat, audio_to_send, check_chat, route_chat
from backend.gate.families import FAMILIES
from backend.gate.requests import ChatRequest, Message, Sampling
from backend.gate.text import defuse, estimate_tokens
from backend.media.clip import Clip
from backend.media.pictures import Picture
from backend.media.vad import FRAME, FRAME_SECONDS

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)

TEXT, SEES, OMNI = (FAMILIES[name].capabilities for name in ("text", "smolvlm", "gemma4"))
RESPONDERS = [family.capabilities for family in FAMILIES.values() if family.role == "respond"]
CONTROL_TOKENS = sorted(
    {"<|im_end|>", "<|turn>", "<turn|>", *(p for capabilities in RESPONDERS for p in capabilities.placeholders[:6])}
)


@cache
def clip(seconds):
    frames = round(seconds / FRAME_SECONDS)
    return Clip(np.full(frames * FRAME, 0.1, np.float32), np.ones(frames, np.float32))


def photo(number):
    return Picture(f"photo {number}".encode(), 64, 64)


def conversation(*questions):
    """The questions, with an answer after each but the last."""
    turns = [(question, Message("assistant", f"answer {number}")) for number, question in enumerate(questions)]
    return [message for turn in turns for message in turn][:-1]


def admit(messages, capabilities, **options):
    return admit_chat(ChatRequest(tuple(messages), **options), "engine", capabilities)


def texts(job, role="user"):
    return [message.text for message in job.messages if message.role == role]


def seconds_of(wav):
    return soundfile.info(io.BytesIO(wav)).duration


@pytest.mark.parametrize("cap", [1, 5])
def test_the_oldest_clip_gives_way_to_its_transcript(cap):
    # https://github.com/OpenBMB/MiniCPM-V/issues/850
    spoken = [Message("user", clips=(clip(n + 1),), transcript=f"question {n}") for n in range(cap + 1)]
    job = admit(conversation(*spoken), replace(OMNI, max_clips=cap))
    assert [round(seconds_of(wav)) for message in job.messages for wav in message.wavs] == list(range(2, cap + 2))
    assert [text[:10] for text in texts(job)] == ["question 0", *["Answer wha"] * cap]
    assert len(texts(job, "assistant")) == cap


@pytest.mark.parametrize("cap", [1, 5])
def test_the_oldest_picture_gives_way_and_the_visitor_is_told(cap):
    # https://github.com/OpenBMB/MiniCPM-V/issues/850
    shown = [Message("user", f"question {n}", (photo(n),)) for n in range(cap + 1)]
    job = admit(conversation(*shown), replace(OMNI, max_pictures=cap))
    assert [jpeg for message in job.messages for jpeg in message.jpegs] == [photo(n + 1).jpeg for n in range(cap)]
    assert "question 0" in texts(job)[0]
    assert "earlier picture was left out" in job.notes[0]


def test_a_long_clip_is_heard_in_pieces_or_else_read():
    # https://github.com/Blaizzy/mlx-vlm/issues/675
    question = Message("user", clips=(clip(40),), transcript="the whole question")
    (heard,) = admit([question], OMNI).messages
    assert sum(map(seconds_of, heard.wavs)) == pytest.approx(40, abs=0.1)
    read = admit([question], replace(OMNI, max_clips=1))
    assert (texts(read), read.messages[0].wavs) == (["the whole question"], ())
    assert "from the transcript" in read.notes[0]


def test_a_responder_that_cannot_hear_needs_a_transcript():
    question = Message("user", "Briefly:", clips=(clip(2),))
    assert audio_to_send([question], TEXT) == {}
    assert texts(admit([replace(question, transcript="why?")], TEXT)) == ["Briefly:\nwhy?"]
    with pytest.raises(Incompatible, match="Type the question") as refusal:
        admit([question], TEXT)
    assert 'role "listen"' in refusal.value.advice


@pytest.mark.parametrize("transcript", ["", " "])
def test_a_recording_in_which_no_words_were_found_is_not_answered(transcript):
    messages = conversation(Message("user", "Hello"), Message("user", clips=(clip(2),), transcript=transcript))
    with pytest.raises(BadInput, match="No speech was heard"):
        admit(messages, TEXT)


def test_old_turns_drop_out_but_the_picture_stays():
    follow_ups = [Message("user", f"question {n} " + "word " * 50) for n in range(40)]
    job = admit(conversation(Message("user", "Look.", (photo(0),)), *follow_ups), replace(SEES, context_tokens=2048))
    assert job.messages[0].jpegs == (photo(0).jpeg,)
    assert 3 < len(texts(job)) < 30
    assert texts(job)[1:] == [message.text for message in follow_ups[-len(texts(job)) + 1 :]]
    assert "no longer fits" in job.notes[0]


def test_questions_that_got_no_answer_drop_out_like_other_turns():
    stopped = [Message("user", "word " * 400), Message("assistant", "")] * 10
    job = admit([*stopped, Message("user", "Still there?")], replace(TEXT, context_tokens=2048))
    assert job.messages[-1].text.endswith("Still there?")
    assert "no longer fits" in job.notes[0]


def test_a_huge_max_tokens_does_not_push_the_conversation_out():
    messages = conversation(Message("user", "My name is Ada."), Message("user", "Who am I?"))
    job = admit(messages, TEXT, sampling=Sampling(max_tokens=10**6))
    assert len(job.messages) == 3
    assert TEXT.context_tokens / 2 < job.sampling.max_tokens < TEXT.context_tokens


def test_a_question_longer_than_the_context_is_refused_and_not_cut():
    with pytest.raises(ContextOverflow, match="Shorten it"):
        admit([Message("user", "word " * 3000)], replace(TEXT, context_tokens=2048))


def test_a_picture_is_described_only_when_nothing_is_asked_about_it():
    shown = Message("user", pictures=(photo(0),))
    assert texts(admit([shown], SEES)) == ["Describe this picture."]
    assert texts(admit([shown, Message("user", "Is it red?")], SEES)) == ["Is it red?"]
    spoken = replace(shown, clips=(clip(2),))
    assert texts(admit([spoken], replace(OMNI, repeats_a_bare_clip=False))) == [""]
    assert texts(admit([spoken], OMNI))[0].startswith("Answer what is said in the recording, in the language")
    assert texts(admit([spoken], OMNI, language="fr"))[0].startswith("Answer what is said in the recording. Do not")


def test_the_house_prompt_goes_only_to_models_that_take_one():
    messages = [Message("system", "Rhyme."), Message("user", "Hi")]
    options = {"default_system_prompt": "Be brief.", "language": "fr"}
    assert texts(admit(messages, TEXT, **options), "system") == ["Be brief.\nRhyme.\nAnswer in French."]
    assert texts(admit(messages, SEES, **options), "system") == ["Rhyme."]


def test_a_turn_goes_to_the_first_responder_that_can_take_its_media():
    loaded = {"text": TEXT, "sees": SEES, "omni": OMNI}
    typed, shown = Message("user", "Why?"), Message("user", pictures=(photo(0),))

    def route(messages):
        return route_chat(loaded, ChatRequest(tuple(messages)))

    assert route([typed]) == "text"
    assert route([shown]) == route(conversation(shown, typed)) == "sees"
    assert route([Message("user", clips=(clip(2),))]) == "omni"
    with pytest.raises(Incompatible, match="text cannot take 1 picture"):
        route_chat({"text": TEXT}, ChatRequest((shown,)))


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([], "nothing to answer"),
        ([Message("user", " \n")], "nothing to answer"),
        ([Message("user", transcript=" ")], "nothing to answer"),
        ([Message("user", "Hi"), Message("assistant", "Hello")], "last message"),
        ([Message("user", "a" * 20_001)], "20,001 characters"),
        ([Message("user", pictures=(photo(0),) * 5)], "4 pictures"),
    ],
)
def test_the_apps_own_limits(messages, reason):
    with pytest.raises(BadInput, match=reason):
        check_chat(ChatRequest(tuple(messages)), Settings())


def test_a_typed_placeholder_stays_readable_and_ordinary_brackets_are_untouched():
    assert defuse("Is <|audio|> a <b>tag</b> if a[0] < 2?", ()) == "Is ‹|audio|› a <b>tag</b> if a[0] < 2?"


fragments = st.sampled_from([*CONTROL_TOKENS, "<", "<|", "|>", ">", "image", "\ud83d", " ", "why ", "word " * 150])
words = st.lists(fragments, max_size=6).map("".join)
questions = st.builds(
    Message,
    st.just("user"),
    words,
    st.lists(st.integers(0, 9).map(photo), max_size=3).map(tuple),
    st.lists(st.sampled_from([0.2, 3, 11]).map(clip), max_size=2).map(tuple),
    words.map("said {}".format),
)
any_messages = questions | st.builds(Message, st.sampled_from(["user", "assistant", "assistant", "system"]), words)
capabilities = st.builds(
    lambda capabilities, **limits: replace(capabilities, **limits),
    st.sampled_from(RESPONDERS),
    context_tokens=st.sampled_from([8192, 2048, 512]),
    max_clips=st.integers(0, 5),
    max_pictures=st.integers(0, 5),
    longest_clip_seconds=st.sampled_from([5, 30]),
)


@quick
@given(st.lists(any_messages, max_size=12), questions, capabilities, st.none() | st.integers(1, 10_000), words)
def test_an_admitted_job_is_inside_every_limit(history, question, capabilities, max_tokens, default_system_prompt):
    question = replace(question, pictures=question.pictures[: capabilities.max_pictures])
    options = {"sampling": Sampling(max_tokens), "default_system_prompt": default_system_prompt}
    try:
        job = admit([*history, question], capabilities, **options)
    except ContextOverflow:
        # Earlier turns are never the reason, so the question is refused without them too.
        answered = max((at for at, message in enumerate(history) if message.role == "assistant"), default=-1)
        rest = [message for at, message in enumerate(history) if at > answered or message.role == "system"]
        with pytest.raises(ContextOverflow):
            admit([*rest, question], capabilities, **options)
        return

    jpegs = [jpeg for message in job.messages for jpeg in message.jpegs]
    lengths = [seconds_of(wav) for message in job.messages for wav in message.wavs]
    assert len(jpegs) <= capabilities.max_pictures
    assert len(lengths) <= capabilities.max_clips
    assert all(
        capabilities.shortest_clip_seconds <= seconds <= capabilities.longest_clip_seconds for seconds in lengths
    )
    tokens = len(jpegs) * capabilities.picture_tokens + sum(estimate_tokens(message.text) for message in job.messages)
    tokens += sum(
        max(capabilities.clip_tokens_at_least, seconds * capabilities.clip_tokens_per_second) for seconds in lengths
    )
    assert 1 <= job.sampling.max_tokens <= min(capabilities.context_tokens - tokens, max_tokens or 10_000)

    for message in job.messages:
        assert not any(
            token in message.text for token in (*capabilities.placeholders, "<|im_end|>", "<|turn>", "<turn|>")
        )
        assert message.text.encode() or message.jpegs or message.wavs
    roles = [message.role for message in job.messages]
    assert roles[roles[0] == "system" :] == ["user", "assistant"] * (roles.count("user") - 1) + ["user"]
    asked = job.messages[-1]
    assert asked.jpegs[len(asked.jpegs) - len(question.pictures) :] == tuple(p.jpeg for p in question.pictures)
    assert asked.wavs or "said" in asked.text


@pytest.mark.parametrize(
    ("recites", "needs_facts", "gets_them"), [(False, False, True), (True, False, False), (True, True, True)]
)
def test_a_model_that_recites_its_prompt_gets_the_facts_only_when_they_are_needed(recites, needs_facts, gets_them):
    request = ChatRequest((Message("user", "Hello."),), facts="You are Quill.", needs_facts=needs_facts)
    job = admit_chat(request, "chat", Capabilities("text", recites_its_prompt=recites))
    assert ("Quill" in job.messages[0].text) == gets_them
