"""omnibooth evaluate and rehearse, side by side."""

import json
import shutil
import subprocess
import sys

import pytest

from harness.samples import example, silence, wav_bytes
from harness.servers import ROOT
from tests.fakes import fake_listener, fake_responder

pytestmark = pytest.mark.owner


def run(folder, *flags):
    command = [sys.executable, ROOT / "app.py", *flags, "--data-dir", folder / "data"]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=900)


@pytest.fixture
def serve(request):
    def started(name, engine):
        request.addfinalizer(engine.start().stop)
        return f"{name}={engine.spec().urls[0]}"

    return started


def test_no_words_count_as_deletions_and_a_bad_clip_is_named_and_counted(tmp_path, serve):
    shutil.copy(example("sky.flac"), tmp_path)
    (tmp_path / "quiet.wav").write_bytes(wav_bytes(silence(2)))
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    names = ("sky.flac", "quiet.wav", "broken.wav", "gone.wav")
    (tmp_path / "t.csv").write_text("file,text\n" + "".join(f"{each},Why is the <sky> so blue?\n" for each in names))
    listeners = serve("keen", fake_listener("why is the so blue")), serve("mute", fake_listener(""))
    done = run(
        tmp_path,
        "evaluate",
        "t.csv",
        "--json",
        "t.json",
        "--profile",
        "cpu",
        *(f"--listen={each}" for each in listeners),
    )
    assert done.returncode == 0 and "could not hear 2 of 4" in done.stdout and "gone.wav" in done.stdout, done.stderr
    keen, mute = json.loads((tmp_path / "t.json").read_text())["engines"].values()
    assert (keen["wer"], keen["wer_of_the_heard"], mute["wer"]) == (0.75, 0.5, 1)
    assert tuple(each["file"] for each in keen["clips"]) == names
    assert "broken.wav" in (tmp_path / "evaluation.html").read_text()


def test_a_rehearsal_scores_each_responder_on_words_clips_and_pictures(tmp_path, serve):
    for name in ("sky.flac", "house.png"):
        shutil.copy(example(name), tmp_path)
    (tmp_path / "q.csv").write_text(
        "question,clip,picture,answer\n,sky.flac,,blue\nWhat colour is it?,,house.png,red\n"
    )
    flags = ["--listen", serve("ears", fake_listener("What colour is the sea?"))]
    for name, says in (("ours", "It is blue, or red."), ("theirs", "It is red.")):
        flags += ["--respond", serve(name, fake_responder(says, family="vision"))]
    done = run(tmp_path, "rehearse", "q.csv", "--profile", "cpu", *flags)
    assert "ours: Answered rightly: 2 of 2." in done.stdout and "theirs: Answered rightly: 1 of 2." in done.stdout, done


@pytest.mark.slow
def test_the_readmes_report_shows_that_parakeet_beats_whisper_in_babble(tmp_path):
    table = ROOT / "examples/clips/clips.tsv"
    done = run(tmp_path, "evaluate", table, "--babble", "5", "--profile", "cpu-large")
    assert "points better than whisper, which is more than chance" in done.stdout, done
