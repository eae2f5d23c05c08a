"""Recognisers other than Whisper, and a voice that transformers runs."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from backend.config.profile import EngineSpec, load_profile
from backend.hub.files import fetch_checkpoint
from backend.media.audio import decode_audio
from backend.worker.loading import load_model
from backend.worker.recogniser import Recogniser
from backend.worker.requests import ListenBody, SpeechBody, Transcript
from backend.worker.runner import Work
from harness.samples import example

pytestmark = pytest.mark.slow

PARAKEET = load_profile("cpu-large").engines["parakeet"]
WAV2VEC2 = {"model": "facebook/wav2vec2-base-960h", "revision": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"}
CLIPS = [decode_audio(example(name).read_bytes(), 30) for name in ("capital.flac", "colour.flac")]
CLIPS.append(np.concatenate([CLIPS[0], CLIPS[1][:12_000]]))


def loaded(role="listen", **keys):
    return load_model(EngineSpec(**{"role": role, "kind": "embedded", "device": "cpu"} | keys), Path(), lambda *_: None)


def heard(model, clips):
    results = [[] for _ in clips]
    works = [Work(model.prepare(ListenBody(clip)), kept.append) for clip, kept in zip(clips, results, strict=True)]
    while active := [work for work in works if not work.over]:
        model.step(active)
    assert all(isinstance(kept[0], Transcript) for kept in results), results
    return [kept[0].text for kept in results]


def heard_in_one_batch(model):
    together = heard(model, CLIPS)
    assert len(model.activity.recent[-1].lengths) == len(CLIPS)
    assert together == [heard(model, [clip])[0] for clip in CLIPS]
    return together


def test_a_ctc_model_batches_uneven_clips_and_hears_what_transformers_does():
    model = loaded(**WAV2VEC2)
    stock = transformers.pipeline("automatic-speech-recognition", **WAV2VEC2)
    assert heard_in_one_batch(model) == [stock(clip)["text"] for clip in CLIPS]
    assert model.capabilities.languages == ("en",)


def test_parakeet_in_8_bits_hears_what_it_does_in_transformers():
    ours = loaded(model=PARAKEET.model, revision=PARAKEET.revision)
    folder = fetch_checkpoint(PARAKEET.model, lambda *_: None, PARAKEET.revision)
    texts = heard_in_one_batch(ours)
    assert texts[:2] == heard_in_one_batch(Recogniser(PARAKEET, folder, ()))[:2]
    assert ("France" in texts[0], {"en", "fr", "uk"} <= set(ours.capabilities.languages)) == (True, True)


def test_an_encoder_decoder_is_batched_only_if_padding_leaves_it_alone(tmp_path):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(WAV2VEC2["model"], revision=WAV2VEC2["revision"])
    sizes = {"hidden_size": 32, "intermediate_size": 32, "encoder_num_hidden_layers": 1, "decoder_num_hidden_layers": 1}
    config = transformers.MoonshineConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes)
    transformers.MoonshineForConditionalGeneration(config).save_pretrained(tmp_path)
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(tmp_path)
    model = loaded(model=str(tmp_path))  # its first layer normalises over the padding too
    assert heard(model, CLIPS) == [heard(model, [clip])[0] for clip in CLIPS]
    assert ("one length" in model.capabilities.advice[0], any(heard(model, CLIPS))) == (True, True)


def test_a_voice_that_transformers_runs_speaks_at_our_rate(tmp_path):
    torch.manual_seed(0)
    (tmp_path / "vocab.json").write_text(json.dumps({each: at for at, each in enumerate("_ abcdefghijklmnop")}))
    transformers.VitsTokenizer(tmp_path / "vocab.json", "_", "_", phonemize=False).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "flow_size": 16, "upsample_initial_channel": 32}
    transformers.VitsModel(transformers.VitsConfig(vocab_size=18, **sizes)).save_pretrained(tmp_path)
    (tmp_path / "README.md").write_text("---\nlanguage: [no, pt-BR]\n---\n")
    voice = loaded("speak", model=str(tmp_path))
    short, long = (
        np.concatenate(list(voice.speak(SpeechBody(input=text, task_type="CustomVoice", voice="own"))))
        for text in ("a cab", "a bad egg and a half a cabbage")
    )
    assert (len(short) < len(long), np.abs(long).max() > 0.05) == (True, True)
    assert voice.capabilities.languages == ("no", "pt")
