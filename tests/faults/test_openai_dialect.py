"""What other people's clients send, on engines that show what they got."""

import io
import json
from types import SimpleNamespace

import av
import httpx
import numpy as np
import openai
import pytest

from backend.media.audio import decode_audio
from harness.asking import answer, ask, ask_aloud, say, user
from harness.realtime_client import open_line
from harness.samples import silence, speech, wav_bytes
from harness.servers import wait_until
from tests.fakes import FakeEngine, app_with, fake_listener, fake_responder, tone

LOOK = {"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}
TOOLS = [{"type": "function", "function": LOOK}]


def call(index, arguments, **fields):
    function = {"arguments": arguments} | ({"name": "look"} if fields else {})
    return {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function, **fields}]}}]}


@pytest.fixture(scope="module")
def booth(tmp_path_factory):
    presets = {"presets": ("anna", "hans", "bert", "nova"), "preset_languages": ("en", "de", "en", "en")}
    engines = {"ears": fake_listener("Hello there."), "voice": FakeEngine("piper", None, **presets)}
    engines |= {"plain": fake_responder(), "able": fake_responder(takes_tools=True, takes_response_format=True)}
    engines["gpt-4o"] = fake_responder()
    with app_with(tmp_path_factory.mktemp("dialect"), engines) as app:
        yield SimpleNamespace(**vars(app), **engines)


@pytest.fixture
def app(booth):
    booth.plain.script = booth.able.script = lambda _: ["This is the answer."]
    booth.voice.script, booth.voice.requests = lambda _: [tone(1)], []
    return booth


def test_openais_model_names_mean_the_default_unless_an_engine_has_one_and_a_typo_is_refused(app):
    for name in ("gpt-3.5-turbo", "gpt-4o-mini", "gpt-4.1", "gpt-5.2-2025-12-11", "o3-mini", "chatgpt-4o-latest"):
        reply = ask(app.client(), "Hi", model=name)
        assert reply.model == "plain" and name in reply.omnibooth["notes"][0]
    assert ask(app.client(), "Hi", model="gpt-4o").model == "gpt-4o"
    for name in ("gpt", "gtp-4o", "gpt4o", "gpt-oss-20b", "whisper-1", "plian"):
        with pytest.raises(openai.NotFoundError):
            ask(app.client(), "Hi", model=name)


def test_openais_voices_are_spread_over_the_presets_of_one_language(app):
    for name in ("alloy", "ash", "Ballad", "coral", "nova"):
        speech = app.client().audio.speech.create(model="tts-1", voice=name, input="Hi.", instructions="Be merry.")
        notes = speech.response.headers["x-omnibooth-notes"]
        assert "instructions" in notes and ("voice of OpenAI" in notes) == (name != "nova")
    say(app.client(), "Guten Tag.", "alloy", language="de")
    assert [each["voice"] for each in app.voice.requests] == ["anna", "bert", "nova", "bert", "nova", "hans"]
    with pytest.raises(openai.BadRequestError, match="no voice"):
        say(app.client(), "Hi.", "aloy")


def test_a_stop_that_the_server_ignores_ends_the_text_the_speech_and_the_request(app):
    app.plain.script = lambda _: ["It is late. Obs", "erva", "tion: a secret.", 3600]
    turn = ask_aloud(app.client(), "Hi", stop="Observation:")
    assert (turn.text, [each["input"] for each in app.voice.requests]) == ("It is late. ", ["It is late."])
    wait_until(lambda: not app.plain.active)
    app.plain.script = lambda _: ["It is late. Obs"]
    assert answer(app.client(), "Hi", stop=["Observation:", ""]) == "It is late. Obs"
    assert answer(app.client(), "Are you a human?", model="showcase", stop=["AI"]).endswith(" an ")


def test_fields_that_change_nothing_are_accepted(app):
    idle = {"stop": None, "tools": [], "tool_choice": "none", "response_format": {"type": "text"}, "logprobs": False}
    idle |= {
        "n": 1,
        "user": "me",
        "store": False,
        "metadata": {"a": "b"},
        "frequency_penalty": 0,
        "service_tier": "auto",
    }
    assert ask(app.client(), "Hi", **idle).omnibooth["notes"] == []


@pytest.mark.parametrize("second_index", [1, 0])
def test_calls_are_streamed_back_in_pieces_and_their_results_reach_the_engine(app, second_index):
    app.able.script = lambda _: [call(0, '{"a"', id="x"), call(0, ": 1}"), call(second_index, "{}", id="y")]
    with app.client().chat.completions.stream(model="default", messages=[user("Hi")], tools=TOOLS) as stream:
        (streamed,) = stream.get_final_completion().choices
    (whole,) = ask(
        app.client(), "Hi", tools=TOOLS, tool_choice={"type": "function", "function": {"name": "look"}}
    ).choices
    assert app.able.requests[-1]["tool_choice"] == "required"
    for choice in (streamed, whole):
        calls = [(each.id, each.function.name, each.function.arguments) for each in choice.message.tool_calls]
        assert (choice.finish_reason, calls) == ("tool_calls", [("x", "look", '{"a": 1}'), ("y", "look", "{}")])

    results = [{"role": "tool", "tool_call_id": name, "content": f"Saw {name}."} for name in "yx"]
    app.client().chat.completions.create(model="able", messages=[user("Hi"), whole.message, *results], tools=TOOLS)
    assert app.able.requests[-1]["messages"][2:] == results[::-1]


def test_what_cannot_be_given_is_a_note_or_a_clear_refusal(app):
    for model in ("plain", "showcase"):
        reply = ask(app.client(), "Tell me about rain.", model=model, tools=TOOLS)
        assert reply.choices[0].message.content and "answers in words" in reply.omnibooth["notes"][0]
        for need in ({"tools": TOOLS, "tool_choice": "required"}, {"response_format": {"type": "json_object"}}):
            with pytest.raises(openai.BadRequestError, match="cannot"):
                ask(app.client(), "Hi", model=model, **need)
    with pytest.raises(openai.InternalServerError):  # a server that ignores tool_choice
        ask(app.client(), "Hi", tools=TOOLS, tool_choice="required")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": TOOLS * 129}, "128"),
        ({"tools": [{"function": LOOK | {"parameters": json.loads('{"a":' * 200 + "1" + "}" * 200)}}]}, "nested"),
        ({"tools": [{"function": LOOK | {"description": "x" * 60_000}}] * 2}, "100,000"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "other"}}}, "lacks"),
        ({"response_format": {"type": "json_schema"}}, "json_schema.schema"),
        ({"stop": ["x"] * 17}, "16"),
        (
            {"messages": [{"role": "assistant", "tool_calls": [{"id": "x", "function": LOOK | {"arguments": "{"}}]}]},
            "JSON",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tools_are_refused_by_cause(app, fields, cause):
    response = httpx.post(f"{app.url}/v1/chat/completions", json={"messages": [user("Hi")], **fields})
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


@pytest.mark.parametrize("audio_format", ["mp3", "opus", "aac", "flac", "wav"])
def test_every_format_streams_as_one_tagged_file_that_starts_before_its_end(app, audio_format):
    # https://github.com/livekit/agents/pull/6930
    app.voice.script = lambda _: [0.4, tone(1)]
    body = {"input": "This is the first. This is the second. " * 2, "response_format": audio_format}
    with httpx.stream("POST", f"{app.url}/v1/audio/speech", json=body | {"stream_format": "audio"}) as response:
        arrivals = [(len(app.voice.requests), chunk) for chunk in response.iter_raw()]
    clauses, file = len(app.voice.requests), b"".join(chunk for _, chunk in arrivals)
    assert sum(len(chunk) for asked, chunk in arrivals if asked < clauses) > len(file) / 5
    samples = decode_audio(file, 60, 24_000)
    assert len(samples) / 24_000 == pytest.approx(clauses, abs=0.15)
    assert samples[2400 : 24_000 * clauses - 2400].reshape(-1, 120).std(axis=1).min() > 0.15  # no gap at a join
    with av.open(io.BytesIO(file)) as opened:
        assert "Synthetic" in str({**opened.metadata, **opened.streams.audio[0].metadata})


def test_a_listener_with_no_times_gives_the_stretch_of_speech_and_says_so(app):
    file = wav_bytes(np.concatenate([silence(7), speech(), silence(3)]))
    create = app.client().audio.transcriptions.create
    heard = create(model="default", file=file, response_format="verbose_json", prompt="word " * 400 + "<|en|>")
    (segment,) = heard.segments
    assert 7 <= segment.start < 7.6 and 8 < segment.end < 7.2 + len(speech()) / 16_000
    assert "last" in heard.omnibooth["notes"][0] and "no times" in heard.omnibooth["notes"][1]
    assert app.ears.requests[-1]["prompt"].endswith("word ‹|en|›")
    for name, options in {
        "word": {"response_format": "verbose_json", "timestamp_granularities": ["word"]},
        "diarized_json": {"response_format": "diarized_json"},
        "logprobs": {"include": ["logprobs"]},
    }.items():
        with pytest.raises(openai.BadRequestError, match=f'"{name}" is not supported'):
            create(model="default", file=file, **options)
    assert create(model="whisper-1", file=wav_bytes(silence(1))).text == ""


def test_a_realtime_session_shows_what_is_really_in_force(app):
    detection = {"type": "semantic_vad", "eagerness": "low", "interrupt_response": False, "create_response": None}
    heard = {"turn_detection": detection, "noise_reduction": {"type": "near_field"}}
    heard["transcription"] = {"model": "gpt-4o-mini-transcribe", "prompt": "Names"}
    asked = {"model": "gpt-realtime", "tracing": "auto", "audio": {"input": heard, "output": {"voice": "ash"}}}
    with open_line(app) as line:
        line.send("session.update", session=asked | {"tools": [LOOK | {"type": "function"}]})
        updated = line.until("session.updated")
        session, vad = updated.session, updated.session.audio.input.turn_detection
        assert (vad.type, vad.eagerness, vad.interrupt_response) == ("semantic_vad", "low", False)
        assert (session.model, session.audio.output.voice, session.tracing) == ("default", "bert", None)
        assert (session.audio.input.noise_reduction, session.audio.input.transcription.prompt) == (None, None)
        assert (len(session.tools), len(updated.omnibooth["notes"])) == (1, 4)
        line.send("session.update", session={"model": "plain"})
        assert line.until("session.updated").session.tools == []


def test_realtime_items_go_where_they_are_put_and_can_be_retrieved(app):
    def put(text, item_id, after):
        item = {"type": "message", "id": item_id, "role": "user", "content": [{"type": "input_text", "text": text}]}
        line.send("conversation.item.create", item=item, previous_item_id=after)
        return line.until("item.done").previous_item_id

    with open_line(app) as line:
        assert [put("C", "c", "root"), put("A", "a", "root"), put("B", "b", "a")] == [None, None, "a"]
        line.send("response.create", response={"metadata": {"mine": "1"}, "instructions": "Be brief."})
        assert line.until("response.created").response.metadata == {"mine": "1"}
        (item,) = line.until("response.done").response.output
        assert app.plain.requests[-1]["messages"][-1]["content"] == "A\nB\nC"
        line.send("conversation.item.truncate", item_id=item.id, content_index=0, audio_end_ms=0)
        line.send("conversation.item.retrieve", item_id=item.id)
        assert line.until("retrieved").item.content[0].transcript == ""
        line.send("conversation.item.delete", item_id=item.id)
        line.until("deleted")


def test_a_realtime_call_and_its_result_go_round(app):
    app.able.script = lambda body: ["A cat."] if body["messages"][-1]["role"] == "tool" else [call(0, "{}", id="x")]
    with open_line(app) as line:
        line.send("session.update", session={"tools": [LOOK | {"type": "function"}]})
        line.speak(speech())
        assert line.until("function_call_arguments.done").name == "look"
        (called,) = line.until("response.done").response.output
        line.send("conversation.item.create", item={"type": "function_call_output", "call_id": "x", "output": "cat"})
        line.send("response.create")
        assert (called.call_id, line.answer()) == ("x", "A cat.")
    sent = [(each["role"], each["content"]) for each in app.able.requests[-1]["messages"][1:]]
    assert sent == [("user", "Hello there."), ("assistant", ""), ("tool", "cat")]
