import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from backend.config.settings import Settings
from backend.errors import BadInput, NotFound
from backend.gate.jobs import Reference
from backend.voices.store import VoiceStore, new_id
from backend.voices.voice import Voice, from_file, to_file
from harness.servers import ROOT

FORMAT_1 = Path(__file__).with_name("voice_format_1.json")


def a_voice(**changes):
    return replace(Voice(new_id(), "Zoë", Reference(os.urandom(64), "Some words."), "attested", time.time()), **changes)


@pytest.fixture
def store(tmp_path):
    return VoiceStore(Settings(data_dir=tmp_path, max_voices=2))


def fit_of(folder, voice, age=0):
    path = folder / "fits" / f"{voice.reference.digest}-fit.npz"
    path.parent.mkdir(exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - age,) * 2)
    return path


def test_a_voice_survives_a_restart_and_is_its_owners_alone(store, tmp_path):
    store.add("../me", voice := a_voice())
    restarted = VoiceStore(Settings(data_dir=tmp_path))
    assert restarted.get("../me", voice.id) == voice
    assert restarted.entries("you") == []
    for attempt in (restarted.get, restarted.delete):
        with pytest.raises(NotFound):
            attempt("you", voice.id)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_format_1_opens_whole(encoding):
    """The file is frozen: every later release must read it."""
    voice = from_file(FORMAT_1.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    reference = Reference(b"RIFF and so on", "Grüß dich.")
    assert voice == Voice("voice_" + "0" * 24, "Zoë", reference, "spoken", 1798200000.5, None)


@pytest.mark.parametrize(
    ("data", "cure"), [(b'{"omnibooth_voice": 2}', "Upgrade"), (b"[1]", "Export"), (b"\xff", "Export")]
)
def test_another_file_is_refused(data, cure):
    with pytest.raises(BadInput, match=cure):
        from_file(data)


def test_a_kill_in_mid_write_keeps_the_old_voice(store, tmp_path):
    store.add("me", voice := a_voice())
    program = f"""
import dataclasses, os
from backend.config.settings import Settings
from backend.voices.store import VoiceStore
os.fsync = lambda _: os.kill(os.getpid(), 9)
store = VoiceStore(Settings(data_dir={str(tmp_path)!r}))
store.change("me", {voice.id!r}, lambda v: dataclasses.replace(v, name="New"))
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == -signal.SIGKILL
    assert store.get("me", voice.id) == voice
    store.sweep()
    assert [path.name for path in tmp_path.glob("voices/*/*")] == [f"{voice.id}.json"]


def test_a_damaged_file_is_left_alone_and_hides_no_other(store, tmp_path):
    store.add("me", voice := a_voice())
    damaged = next(tmp_path.glob("voices/*")) / f"{new_id()}.json"
    damaged.write_bytes(to_file(a_voice())[:50])
    store.sweep()
    assert [entry.id for entry in store.entries("me")] == [voice.id]
    assert damaged.exists()


def test_the_limit_is_per_owner(store):
    for owner in ("me", "me", "you"):
        store.add(owner, a_voice())
    with pytest.raises(BadInput, match="Delete one"):
        store.add("me", a_voice())


def test_a_full_store_refuses_a_new_voice_and_deletes_none(tmp_path):
    store = VoiceStore(Settings(data_dir=tmp_path, max_stored_voices=2))
    for owner in "ab":
        store.add(owner, a_voice())
    with pytest.raises(BadInput, match="stores 2 voices"):
        store.add("c", a_voice())
    assert [len(store.entries(owner)) for owner in "abc"] == [1, 1, 0]


def test_expired_voices_and_stray_fits_are_swept(store, tmp_path):
    expired, kept = a_voice(expires=time.time() - 1), a_voice()
    for voice in (expired, kept):
        store.add("me", voice)
    fits = [fit_of(tmp_path, expired), fit_of(tmp_path, kept, 9999), fit_of(tmp_path, a_voice(), 9999)]
    with pytest.raises(NotFound):
        store.get("me", expired.id)
    store.sweep()
    assert [fit.exists() for fit in fits] == [False, True, False]
    assert len(list(tmp_path.glob("voices/*/*"))) == 1


def test_erasing_removes_everything_of_one_visitor(store, tmp_path):
    store.add("me", mine := a_voice())
    store.add("you", yours := a_voice())
    fit_of(tmp_path, mine)
    store.erase("me")
    assert [path.stem for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size] == [yours.id]
