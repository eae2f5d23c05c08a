"""The helper process, when it dies or freezes."""

import asyncio
import os
import signal

import numpy as np
import pytest

from backend.errors import BadInput, EngineFailed
from backend.helper import client
from backend.helper.client import Helper, helper
from backend.helper.meters import RemoteMeter
from backend.helper.watermark import Watermarker
from backend.media.clip import decode_clip
from backend.media.meter import Meter
from backend.media.vad import FRAME
from harness.asking import say
from harness.samples import speech
from tests.fakes import app_with, fake_cloner, fake_listener, tone


def test_a_dead_or_frozen_helper_is_replaced_and_the_call_is_answered(monkeypatch):
    monkeypatch.setattr(client, "FROZEN_SECONDS", 3)
    own = Helper()
    seen = [own.call(os.getpid)]
    for fault in (signal.SIGKILL, signal.SIGSTOP):
        os.kill(seen[-1], fault)
        seen.append(own.call(os.getpid))
    assert len({os.getpid(), *seen}) == 4


def test_a_call_that_kills_the_helper_fails_alone():
    own = Helper()
    with pytest.raises(EngineFailed):
        own.call(os._exit, 1)
    assert own.call(abs, -2) == 2


def test_a_refusal_keeps_its_code():
    with pytest.raises(BadInput) as here:
        decode_clip(b"not sound", 10)
    with pytest.raises(BadInput) as there:
        helper.call(decode_clip, b"not sound", 10)
    assert there.value.as_openai() == here.value.as_openai()


def test_microphones_in_a_batch_measure_as_they_do_alone_even_across_a_restart():
    sounds = [speech(name)[: 30 * FRAME].reshape(10, 3, FRAME) for name in ("sky.flac", "bridge.flac")]

    async def stream(pieces, kills):
        meter, measured = RemoteMeter(), []
        for at, piece in enumerate(pieces):
            measured.append(await meter.measure(piece))
            if kills and at == 4:
                os.kill(await helper.run(os.getpid), signal.SIGKILL)
        return measured

    async def both():
        return await asyncio.gather(stream(sounds[0], True), stream(sounds[1], False))

    for pieces, measured in zip(sounds, asyncio.run(both()), strict=True):
        assert np.array_equal(measured, list(map(Meter().measure, pieces)))


def test_cloned_speech_is_marked_although_the_helper_dies_meanwhile(tmp_path):
    cloner = fake_cloner()
    with app_with(tmp_path, {"ears": fake_listener(), "clone": cloner}) as app:
        cloner.script = lambda _: os.kill(helper.call(os.getpid), signal.SIGKILL) or [tone(1)]
        assert say(app.client(), "One short sentence.", "ada", "pcm") == Watermarker().mark(tone(1)) != tone(1)
