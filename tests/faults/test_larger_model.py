"""The booth answers while its larger model is still on its way."""

from harness.servers import wait_until
from tests.fakes import app_with, fake_responder


def ask(app, model="default"):
    reply = app.client().chat.completions.create(model=model, messages=[{"role": "user", "content": "Hello?"}])
    return reply.choices[0].message.content, reply.model_extra["omnibooth"]["notes"]


def test_the_smaller_model_answers_with_a_note_until_the_larger_is_ready(tmp_path):
    large, small = fake_responder("Large."), fake_responder("Small.")
    large.healthy = False
    with app_with(tmp_path, {"large": large, "small": small}, ready=False) as app:
        text, (note,) = ask(app)
        assert (text, note.endswith("is not ready, so fake-text answers.")) == ("Small.", True)
        assert ask(app, "small") == ("Small.", [])
        large.healthy = True
        wait_until(lambda: app.fleet.engines["large"].status.state == "ready")
        assert ask(app) == ("Large.", [])


def test_an_engine_that_starts_last_waits_for_the_others(tmp_path):
    large, small = fake_responder(), fake_responder()
    seen = []
    large.refuse_warm_up = lambda _: seen.append(len(small.warm_ups))
    specs = {"large": large.spec(start_last=True), "small": small.spec()}
    with app_with(tmp_path, {"large": large, "small": small}, specs=specs):
        assert seen[0] == len(small.warm_ups) > 0
