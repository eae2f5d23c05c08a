"""The booth's periodic jobs go on after an error."""

from backend import booth
from backend.console.question_log import QuestionLog
from backend.scheduling import tasks
from backend.sessions.presence import Presence
from backend.turns.ahead.prepared_speech import PreparedSpeech
from backend.voices.store import VoiceStore
from harness.servers import wait_until
from tests.fakes import app_with, fake_responder

JOBS = [
    (VoiceStore, "sweep"),
    (QuestionLog, "erase_older_than"),
    (Presence, "take_departed"),
    (PreparedSpeech, "_prepare"),
]


def test_each_job_that_raises_is_logged_and_run_again(tmp_path, monkeypatch, caplog):
    calls = {name: 0 for _, name in JOBS}

    def failing(name):
        def fail(*_):
            calls[name] += 1
            raise RuntimeError(f"{name} broke")

        return fail

    for owner, name in JOBS:
        monkeypatch.setattr(owner, name, failing(name))
    monkeypatch.setattr(booth, "_SECONDS_BETWEEN_SWEEPS", 0.05)
    monkeypatch.setattr(tasks, "SECONDS_BEFORE_A_RETRY", 0.05)
    (showcase := tmp_path / "show.toml").write_text("log_days = 1")
    with app_with(tmp_path, {"chat": fake_responder()}, showcase=showcase):
        wait_until(lambda: min(calls.values()) >= 2)
    assert all(f"{name} broke" in caplog.text for name in calls)
