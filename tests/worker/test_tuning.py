"""A voice's rewritten graph makes the sound that the published one does."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from backend.config.profile import load_profile
from backend.hub.files import fetch
from backend.worker.seeding import seeded
from backend.worker.tuning import tuned


@pytest.mark.slow
def test_piper_sounds_the_same():
    spec, name = load_profile("cpu").engines["piper"], "en_US-ljspeech-medium"
    (file,) = fetch(spec.model, [f"*{name}.onnx*"], lambda *_: None, revision=spec.revision).rglob(f"{name}.onnx")
    phonemes = np.random.default_rng(0).integers(10, 100, (1, 31))
    inputs = {"input": phonemes, "input_lengths": np.array([31]), "scales": np.array([0, 1, 0], np.float32)}  # no noise
    model = tuned(onnx.load(file))
    before, after = (
        onnxruntime.InferenceSession(each).run(None, inputs)[0] for each in (file, model.SerializeToString())
    )
    assert sum(len(weight.dims) == 4 for weight in model.graph.initializer) > 20
    assert np.abs(before - after).max() < 0.002 * np.abs(before).max()


def test_convolutions_with_default_settings_or_a_shared_weight_compute_the_same():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        voice (float[1,1,9] x) => (float[1,1,3] y) <float[1,1,3] own = {1,2,3}, float[1,1,3] shared = {3,1,2}> {
            a = Conv(x, own)
            b = Conv(a, shared)
            y = Conv(b, shared)
        }""")
    inputs = {"x": np.arange(9, dtype=np.float32).reshape(1, 1, 9)}
    before = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]
    after = onnxruntime.InferenceSession(tuned(model).SerializeToString()).run(None, inputs)[0]
    assert after.tolist() == before.tolist()


def test_seeded_noise_is_normal_and_differs_between_draws_and_between_phrases():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 15]>
        voice (int64[1,3] input, float[1,192,N] x) => (float[1,192,N] a, float[1,192,N] b) {
            a = RandomNormalLike(x)
            b = RandomNormalLike(x)
        }""")
    session = onnxruntime.InferenceSession(seeded(model).SerializeToString())

    def draws(*phonemes):
        inputs = {"input": np.array([phonemes]), "x": np.zeros((1, 192, 900), np.float32)}  # more than the table holds
        return [each.ravel() for each in session.run(None, inputs)]

    noise = np.array([*draws(1, 2, 3), *draws(3, 2, 1)])
    assert np.array_equal(draws(1, 2, 3), noise[:2])
    assert np.abs(noise.mean(axis=1)).max() < 0.02
    assert np.abs(np.cov(noise) - np.eye(4)).max() < 0.02
