"""How far the logits of clips in one batch are from those of each alone: batched_logits.py CHECKPOINT."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch

from backend.config.profile import EngineSpec
from backend.worker.loading import load_model
from backend.worker.requests import ChatBody
from backend.worker.runner import Work
from harness.asking import clip, user
from harness.samples import speech, wav_bytes


def keep(rows, logits, work):
    rows.append(logits.clone())
    if len(rows) == 3:
        work.finish()
    return 1000 + len(rows)


def logits_of(model, bodies):
    """As the worker's own batch hands them to each reply, for three steps."""
    works, seen = [Work(model.prepare(body), lambda _: None) for body in bodies], [[] for _ in bodies]
    for work, rows in zip(works, seen, strict=True):
        work.request.reply.advance = partial(keep, rows)
    for _ in range(3):  # a second batch would start a step late
        model.step(works)
    assert all(work.over for work in works), "the clips did not share a batch"
    return [torch.stack(rows) for rows in seen]


if __name__ == "__main__":
    model = load_model(EngineSpec(role="respond", kind="embedded", model=sys.argv[1]), Path(), lambda *_: None)
    clips = [wav_bytes(np.resize(speech()[3000:], int(seconds * 16_000))) for seconds in (1, 3.5, 7, 12)]
    bodies = [ChatBody(messages=[user(clip(wav), "Well?")]) for wav in clips]
    together, alone = logits_of(model, bodies), [logits_of(model, [body])[0] for body in bodies]
    batch = max(float((a - b).abs().max()) for a, b in zip(together, alone, strict=True))
    print(json.dumps({"batch": batch, "another clip": float((alone[0][0] - alone[1][0]).abs().max())}))
