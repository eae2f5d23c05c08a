"""The routes, on real models, through the official client."""

from base64 import b64decode

import httpx
import jiwer
import numpy as np
import openai
import psutil
import pytest

from backend.media.clip import decode_clip
from backend.media.output import SYNTHETIC_TAG
from backend.media.vad import FRAME_SECONDS, speech_chances, speech_spans
from benchmarks.consent import measure_consent
from harness.asking import answer, as_wav, ask, ask_aloud, clip, image, say, transcribe, user, words
from harness.readings import REFUSALS
from harness.samples import encoded, example, music, noise, shared, silence, speech, wav_bytes

LONG_TEXT = (
    "The museum opens early on market days, and the guides are happy to answer questions. Visitors usually begin "
    "in the great hall, where a wooden ship hangs from the ceiling. A narrow staircase leads to the library, which "
    "holds maps of rivers that dried up long ago. Children prefer the garden behind the kitchen, because they are "
    "allowed to feed the birds there. In winter the building closes before dark, so bring a warm coat and come in "
    "the morning. Before you leave, stop at the little shop beside the gate and ask the owner to show you his famous "
    "painting of a very old and very happy elephant."
)


@pytest.mark.slow
def test_health_and_models_name_what_is_loaded(cpu_app, client):
    assert httpx.get(f"{cpu_app.url}/health").status_code == 200
    models = {model.id: model.capabilities for model in client.models.list()}
    assert ask(client, "Hello", model=next(iter(models)), max_tokens=1).model == "smollm"
    assert models["whisper"]["model"] == "openai/whisper-base"
    assert (models["smollm"]["max_pictures"], models["smolvlm"]["max_pictures"]) == (0, 4)
    assert {"john", "cori"} <= set(httpx.get(f"{cpu_app.url}/v1/audio/voices").json()["voices"])


@pytest.mark.slow
def test_segment_times_hold_across_the_pieces_of_a_long_clip_and_its_silences(client):
    names = ["capital.flac", "sky.flac", "colour.flac", "bridge.flac"] * 4
    pauses = [2, 0.4, 1.5, 20, 0.6, 3.5, 6, 0.3] * 2
    parts = [part for name, pause in zip(names, pauses, strict=True) for part in (silence(pause), speech(name))]
    starts = np.cumsum([0, *map(len, parts)]) / 16_000
    spans = [speech_spans(speech_chances(speech(name).copy())) for name in names]
    said = [at + FRAME_SECONDS * np.array([own[0][0], own[-1][1]]) for at, own in zip(starts[1::2], spans, strict=True)]
    file, create = wav_bytes(np.concatenate(parts)), client.audio.transcriptions.create
    heard = create(model="whisper-1", file=file, response_format="verbose_json")
    assert (heard.language, heard.duration) == ("english", pytest.approx(starts[-1]))
    assert heard.text == "".join(each.text for each in heard.segments).strip() == transcribe(client, file)
    for name, (start, end) in zip(names, said, strict=True):
        own = [each for each in heard.segments if start < (each.start + each.end) / 2 < end]
        assert (own[0].start, own[-1].end) == (pytest.approx(start, abs=0.3), pytest.approx(end, abs=0.3))
        assert {"capital.flac": "france", "colour.flac": "house"}.get(name, name[:-5]) in str(own).lower()
    short = wav_bytes(np.concatenate([silence(61), speech()]))
    assert create(model="default", file=short, response_format="srt").startswith("1\n00:01:01,")
    assert create(model="default", file=short, response_format="vtt").startswith("WEBVTT\n\n00:01:01.")


def test_a_prompt_sets_a_spelling_even_at_the_end_of_a_long_one(client):
    prompt = "We spoke of many things that day. " * 40 + "The colour of the harbour is my favourite colour."
    file = example("colour.flac").read_bytes()
    assert ("color" in words(transcribe(client, file))) and "colour" in words(transcribe(client, file, prompt=prompt))


def test_a_stop_ends_the_models_work_too(client):
    whole, stopped = (ask(client, "What is the capital of France?", stop=stop) for stop in (None, ["f Fr"]))
    assert stopped.choices[0].message.content == whole.choices[0].message.content.partition("f Fr")[0]
    assert 0 < stopped.usage.completion_tokens < whole.usage.completion_tokens


def test_the_web_process_holds_no_torch(cpu_app, client):
    answer(client, clip("capital.flac"), max_tokens=1)
    assert not [m.path for m in psutil.Process(cpu_app.process.pid).memory_maps() if "libtorch" in m.path]


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("mp4", "aac")])
def test_a_browsers_own_format_is_heard(client, container, codec):
    # https://github.com/vllm-project/vllm/issues/18385
    assert words(transcribe(client, encoded(speech(), container, codec))) == words("What is the capital of France?")


@pytest.mark.parametrize("samples", [silence(3), noise(3)])
def test_silence_and_noise_are_refused(client, samples):
    # https://github.com/woheller69/whisperIME/issues/57
    for request in (transcribe, lambda client, data: answer(client, clip(data))):
        with pytest.raises(openai.BadRequestError, match="No speech was heard"):
            request(client, wav_bytes(samples))


@pytest.mark.slow
def test_a_question_after_thirty_seconds_is_heard(client):
    # https://github.com/Blaizzy/mlx-vlm/issues/675
    filler = np.tile(np.concatenate([speech("bridge.flac"), silence(1.5), speech("sky.flac"), silence(1.5)]), 5)
    assert len(filler) > 31 * 16_000
    assert words(transcribe(client, wav_bytes(np.concatenate([filler, speech()]))))[-3:] == ["capital", "of", "france"]


@pytest.mark.slow
def test_a_stated_language_is_obeyed(client):
    # https://github.com/SYSTRAN/faster-whisper/issues/869
    german = shared("data/speech/fleurs-de-001.ogg").read_bytes()
    assert transcribe(client, german, language="de") == transcribe(client, german)
    assert transcribe(client, german, language="en") != transcribe(client, german)


def test_a_spoken_question_gets_a_spoken_answer(client):
    turn = ask_aloud(client, clip("capital.flac"), voice="John", max_tokens=40)
    assert "france" in words(turn.heard)
    assert "paris" in words(turn.text)
    assert words(turn.transcript) == words(turn.text)
    assert "paris" in words(transcribe(client, as_wav(turn.pcm)))


def test_speech_starts_while_the_reply_is_being_written(client):
    order = ask_aloud(client, "Tell me a long story about a fox.", max_tokens=70).order
    assert "text" in order[order.index("sound") :]


def test_a_whole_reply_comes_with_its_audio_file(client):
    reply = ask(
        client, "What is the capital of France?", modalities=["text", "audio"], audio={"voice": "john", "format": "mp3"}
    )
    assert reply.model == "smollm"
    assert reply.usage.completion_tokens > 0
    assert "paris" in words(transcribe(client, b64decode(reply.choices[0].message.audio.data)))


def test_many_spoken_turns_keep_their_history(client):
    # https://github.com/OpenBMB/MiniCPM-V/issues/850
    history = [user("My dog is called Biscuit."), {"role": "assistant", "content": "What a nice name."}]
    history += [user(clip("capital.flac")), {"role": "assistant", "content": "Paris."}] * 5
    assert "biscuit" in words(answer(client, "What is my dog called?", history=history))


@pytest.mark.slow
def test_a_picture_goes_to_the_model_that_sees_and_stays_for_a_follow_up(client):
    first = ask(client, image("house.png"), clip("colour.flac"))
    assert (first.model, "red" in words(first.choices[0].message.content)) == ("smolvlm", True)
    history = [user(image("house.png"), clip("colour.flac")), first.choices[0].message]
    assert "green" in words(answer(client, "What color is the tree?", history=history))


@pytest.mark.slow
def test_a_long_text_is_spoken_to_its_last_word(client):
    # https://github.com/resemble-ai/chatterbox/issues/424
    sound = say(client, LONG_TEXT, voice="LJSpeech")
    heard = words(transcribe(client, sound))
    assert heard[-1] == "elephant"
    assert jiwer.wer(" ".join(words(LONG_TEXT)), " ".join(heard)) < 0.15
    assert SYNTHETIC_TAG.encode() in sound


def test_a_price_is_said_whole(client):
    # https://github.com/kyutai-labs/pocket-tts/issues/162
    heard = transcribe(client, say(client, "It costs $1,250.75.", voice="cori")).replace(",", "")
    assert "1250" in heard and "75" in heard


@pytest.mark.parametrize(
    ("path", "body", "status", "cure"),
    [
        ("chat/completions", {"messages": []}, 400, "messages"),
        ("chat/completions", {"messages": [user("Hi")], "model": "gpt"}, 404, "smollm"),
        ("chat/completions", {"messages": [user("Hi")], "model": "piper"}, 400, "smollm"),
        ("chat/completions", {"messages": [user("Hi")], "logprobs": True}, 400, "Leave it out"),
        ("chat/completions", {"messages": [user("x" * 20_001)]}, 400, "20,000"),
        ("chat/completions", {"messages": [user(*[image("house.png")] * 5)]}, 400, "4 pictures"),
        ("chat/completions", {"messages": [user(image("house.png"))], "model": "smollm"}, 400, "cannot take"),
        ("chat/completions", {"messages": [user(image(b"words"))]}, 400, "cannot be read as a picture"),
        ("chat/completions", {"messages": [user({"type": "image_url", "image_url": "house.png"})]}, 400, "data: URL"),
        (
            "chat/completions",
            {"messages": [user("Hi")], "stream": True, "modalities": ["audio"], "audio": {"voice": "x"}},
            400,
            "john",
        ),
        ("audio/speech", {"input": "🎉"}, 400, "nothing to read"),
        ("audio/speech", {"input": "Hello.", "speaker_embedding": [0.1]}, 400, "speaker_embedding"),
        (
            "audio/speech",
            {"input": "Il fait très beau aujourd'hui, et nous allons à la plage.", "voice": "john"},
            400,
            "French",
        ),
        ("audio/transcriptions", {}, 400, "file"),
        ("embeddings", {}, 404, "docs/api.md"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_say_what_to_do(cpu_app, path, body, status, cure):
    response = httpx.post(f"{cpu_app.url}/v1/{path}", json=body, timeout=60)
    assert response.status_code == status
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}
    assert cure in response.json()["error"]["message"]


def test_a_files_name_and_declared_type_do_not_matter(client):
    file = ("notes.png", example("sky.flac").read_bytes(), "image/png")
    assert "blue" in words(client.audio.transcriptions.create(model="whisper", file=file, response_format="text"))


@pytest.mark.slow
def test_music_becomes_no_word(client):
    for seed in range(24):  # five of these get past the voice detector
        with pytest.raises(openai.BadRequestError, match="No speech"):
            transcribe(client, wav_bytes(music(seed)))


@pytest.mark.slow
@pytest.mark.parametrize(("other", "word"), [("fleurs-de-001.ogg", "wasser"), ("fleurs-es-002.ogg", "gente")])
def test_a_clip_in_two_languages_keeps_both(client, other, word):
    # https://github.com/ggml-org/whisper.cpp/issues/749
    foreign = decode_clip(shared(f"data/speech/{other}").read_bytes(), 60).samples
    for first, second in ((speech(), foreign), (foreign, speech())):
        assert {"france", word} <= set(
            words(transcribe(client, wav_bytes(np.concatenate([first, silence(0.8), second]))))
        )


@pytest.mark.slow
def test_spoken_consent_over_a_spread_of_voices_speeds_and_rooms(client):
    accepted, wrongly = measure_consent(client, readings=16, refusals=len(REFUSALS))
    assert accepted >= 14 and wrongly == 0


def test_a_clip_with_no_text_is_answered_by_its_content(client):
    # https://github.com/timmyy123/LLM-Hub/issues/64
    question = clip(shared("data/speech/question-brooklyn-bridge.flac").read_bytes())
    assert {"brooklyn", "bridge"} <= set(words(answer(client, question)))
