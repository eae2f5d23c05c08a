"""What the booth says word for word is spoken in advance, by the real Piper."""

import asyncio

import pytest

from backend.config.profile import load_profile
from backend.engines.client import EngineClient
from backend.scheduling.scheduler import Scheduler, Ticket
from harness.asking import ask_aloud
from harness.page_client import page_event
from harness.servers import wait_until
from tests.fakes import app_with, fake_responder


@pytest.mark.slow
def test_only_the_owners_words_in_the_showcases_voice_are_prepared_and_a_change_replaces_them(tmp_path, monkeypatch):
    sent, speak = [], EngineClient.speak
    monkeypatch.setattr(
        EngineClient, "speak", lambda client, job, priority: sent.append(job) or speak(client, job, priority)
    )
    text = 'voice = "john"\nfaq = [{{questions = ["Where are you?"], answer = "{}"}}]'
    (showcase := tmp_path / "show.toml").write_text(text.format("We are in hall three."))
    chat = fake_responder("A model wrote this.")
    specs = {"chat": chat.spec(), "piper": load_profile("cpu").engines["piper"]}
    with app_with(tmp_path, {"chat": chat}, specs=specs, showcase=showcase, page=True, operator_key="backstage") as app:

        def clauses():
            return [clause for _, clause in list(app.booth.prepared._sounds)]

        def said_afresh(question, voice="default"):
            sent.clear()
            turn = ask_aloud(app.client(), question, voice=voice, model="showcase")
            assert len(turn.pcm) > 20_000
            return [job.text for job in sent if job.text in turn.text]

        wait_until(lambda: "We are in hall three." in clauses(), 300)
        assert not said_afresh("Where are you?")
        for _ in range(2):  # nor is it kept once it has been said
            assert said_afresh("Where are you?", "ljspeech") == ["We are in hall three."]
            assert said_afresh("Why is grass green?") == ["A model wrote this."]
        showcase.write_text(text.format("We have moved outside."))
        page_event(f"{app.url}/console", "reload_showcase", headers={"Authorization": "Bearer backstage"})
        wait_until(lambda: "We have moved outside." in clauses(), 300)
        assert "We are in hall three." not in clauses()


def test_a_chore_gives_way_to_a_turn_at_once_and_is_done_afterwards():
    async def run():
        scheduler, started, tries = Scheduler(4, 4, 2), asyncio.Event(), []

        async def chore():
            tries.append(asyncio.current_task())
            started.set()
            await asyncio.sleep(3600 if len(tries) == 1 else 0)
            return "done"

        waiting = asyncio.create_task(scheduler.while_idle(chore))
        await started.wait()
        async with scheduler.admit(Ticket("done"), print):
            await asyncio.wait(tries)
            assert tries[0].cancelled() and not waiting.done()
        return await waiting

    assert asyncio.run(run()) == "done"
