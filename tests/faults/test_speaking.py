"""What reaches the voice, and what happens when the voice fails."""

from types import SimpleNamespace

import openai
import pytest

from harness.asking import answer, ask_aloud, clip
from harness.samples import silence, wav_bytes
from harness.servers import wait_until
from tests.fakes import app_with, fake_listener, fake_responder, fake_speaker

FIVE = "The first one is here. *The second is in italics.* A third follows it. The fourth is short. And the fifth ends."


def spoken(tmp_path, *pieces):
    speaker = fake_speaker()
    with app_with(tmp_path, {"chat": fake_responder(*pieces), "voice": speaker}) as app:
        turn = ask_aloud(app.client(), "Go on.")
    return turn, " ".join(request["input"] for request in speaker.requests)


def test_silence_reaches_no_model(tmp_path):
    # https://github.com/woheller69/whisperIME/issues/57
    engines = {"ears": fake_listener(), "chat": fake_responder()}
    with app_with(tmp_path, engines) as app, pytest.raises(openai.BadRequestError, match="No speech"):
        answer(app.client(), clip(wav_bytes(silence(2))))
    assert [engine.requests for engine in engines.values()] == [[], []]


@pytest.mark.parametrize(("reply", "said"), [("<think>hm</think>## Plan 🎉 **Go** now.", "Plan. Go now."), ("🎉", "")])
def test_only_words_reach_the_voice(tmp_path, reply, said):
    # https://github.com/open-webui/open-webui/issues/7125
    assert spoken(tmp_path, *reply)[1] == said


@pytest.mark.parametrize("pieces", [list(FIVE), [FIVE]], ids=["by letter", "at once"])
def test_each_sentence_is_spoken_once_and_in_order(tmp_path, pieces):
    # https://github.com/open-webui/open-webui/issues/11609
    turn, said = spoken(tmp_path, *pieces)
    assert said == turn.transcript == FIVE.replace("*", "")


def test_a_reply_in_another_language_is_shown_with_a_note(tmp_path):
    french = "Bien sûr, avec plaisir. La capitale de la France est Paris, qui se trouve au bord de la Seine."
    turn, said = spoken(tmp_path, *french)
    assert (turn.text, said) == (french, "")
    assert turn.notes == ["This voice speaks English, so what is in French is shown but not spoken."]


def test_the_text_outlives_the_voice_and_the_next_turn_works(tmp_path):
    # https://github.com/open-webui/open-webui/issues/30052
    speaker = fake_speaker()
    with app_with(tmp_path, {"chat": fake_responder(), "voice": speaker}, restart_wait_seconds=1) as app:
        speaker.stop()
        turn = SimpleNamespace()
        with pytest.raises(openai.APIError, match='speech engine "voice"'):
            ask_aloud(app.client(), "Hello?", into=turn)
        assert turn.text == answer(app.client(), "Hello?") == "This is the answer."
        speaker.start()
        wait_until(lambda: app.fleet.engines["voice"].status.state == "ready")
        assert ask_aloud(app.client(), "Hello?").pcm
