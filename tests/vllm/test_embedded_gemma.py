"""Tiny Gemmas in the embedded worker. They are here because they need this suite's torchvision."""

import json
import sys
from itertools import pairwise

import pytest

from harness.asking import ask, clip, image
from harness.servers import running_app, write_profile
from tests.vllm.conftest import HERE, run

pytestmark = pytest.mark.vllm


def test_each_gemma_takes_its_media_through_the_app(tmp_path, tiny, workstation):
    engines = {
        name: {"role": "respond", "kind": "embedded", "model": str(tiny / name)}
        for name in ("gemma3", "gemma3n", "gemma4")
    }
    with running_app(write_profile(tmp_path, **engines), tmp_path / "data", env=workstation) as app:
        for name in engines:
            questions = [["Hi <|audio|> <start_of_image>"], ["Hi", image("house.png")]]
            questions += [] if name == "gemma3" else [["Hi", image("house.png"), clip("sky.flac")]]
            tokens = [ask(app.client(), *parts, model=name, max_tokens=3).usage.prompt_tokens for parts in questions]
            assert all(more > fewer + 30 for fewer, more in pairwise(tokens)), name


@pytest.mark.parametrize("name", ["gemma3n", "gemma4"])
def test_clips_of_mixed_length_get_the_same_logits_together_as_alone(tiny, workstation, name):
    output = run([sys.executable, HERE / "batched_logits.py", tiny / name], **workstation)
    differences = json.loads(output.splitlines()[-1])
    assert differences["batch"] < 1e-4 < 1e-3 < differences["another clip"]
