"""Graphs as the installed Piper's own trainer exports them, with small random weights."""

import json

import numpy as np
import onnx
import pytest
import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.train.vits.models import SynthesizerTrn

from backend.config.profile import EngineSpec
from backend.worker import tuning
from backend.worker.piper import Piper
from backend.worker.requests import SpeechBody

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

SIZES = {"spec_channels": 65, "segment_size": 8, "inter_channels": 16, "hidden_channels": 16, "filter_channels": 32}
LAYERS = {"n_heads": 2, "n_layers": 2, "kernel_size": 3, "p_dropout": 0.1}
VOCODER = {
    "resblock": "2",
    "resblock_kernel_sizes": (3, 5, 7),
    "resblock_dilation_sizes": ((1, 2), (2, 6), (3, 12)),
    "upsample_rates": (8, 8, 4),
    "upsample_initial_channel": 32,
    "upsample_kernel_sizes": (16, 16, 8),
}


def export(folder, speakers=1, use_sdp=True):
    torch.manual_seed(0)
    voices = {"n_speakers": speakers, "gin_channels": 8 if speakers > 1 else 0}
    model = SynthesizerTrn(256, **SIZES, **LAYERS, **VOCODER, **voices, use_sdp=use_sdp).eval()
    model.dec.remove_weight_norm()
    model.forward = lambda ids, lengths, scales, sid=None: model.infer(
        ids, lengths, sid=sid, noise_scale=scales[0], length_scale=scales[1], noise_scale_w=scales[2]
    )[0].unsqueeze(1)
    inputs = (torch.randint(256, (1, 50)), torch.tensor([50]), torch.tensor([0.5, 1, 0.3]))
    names = {"input_names": ["input", "input_lengths", "scales", "sid"], "output_names": ["output"]}
    axes = {"input": {0: "batch", 1: "phonemes"}, "input_lengths": {0: "batch"}, "output": {0: "batch", 2: "time"}}
    inputs += (torch.tensor([0]) if speakers > 1 else None,)
    file = folder / "de_DE-neu-medium.onnx"
    torch.onnx.export(model, inputs, file, opset_version=15, dynamic_axes=axes, dynamo=False, **names)
    config = {"num_symbols": 256, "num_speakers": speakers, "phoneme_id_map": DEFAULT_PHONEME_ID_MAP}
    config |= {"audio": {"sample_rate": 22_050}, "espeak": {"voice": "de"}}
    file.with_suffix(".onnx.json").write_text(json.dumps(config))


def two_readings(folder):
    piper = Piper(EngineSpec(role="speak", kind="embedded", model=str(folder)), folder, lambda *_: None)
    return [
        np.concatenate(list(piper.speak(SpeechBody(input="Guten Morgen.", voice="neu", task_type="CustomVoice"))))
        for _ in range(2)
    ]


@pytest.mark.parametrize("options", [{}, {"speakers": 2}, {"use_sdp": False}], ids=str)
def test_a_newly_exported_voice_is_rewritten_and_reads_the_same_way_each_time(tmp_path, caplog, options):
    export(tmp_path, **options)
    first, again = two_readings(tmp_path)
    assert len(first) > 2400 and np.array_equal(first, again)
    assert "as published" not in caplog.text


def test_a_voice_whose_rewrite_fails_still_speaks_and_says_so(tmp_path, monkeypatch, caplog):
    export(tmp_path)
    monkeypatch.setattr(tuning, "tuned", lambda _: onnx.ModelProto())
    assert len(two_readings(tmp_path)[0]) > 2400
    assert "de_DE-neu-medium.onnx runs as published" in caplog.text
