"""Kokoro, split into its prosody predictor and its decoder so that the pitch can be changed between them."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from backend.errors import SetupError
from backend.hub.files import Report, derived_folder, fetch, fingerprint, load_derived
from backend.media.audio import Samples
from backend.worker.cores import onnx_session

PITCH_RATE = 80  # values a second, in a plan's pitch and energy; its content has half as many
_WEIGHTS = "onnx/model.onnx"
_CONTENT, _PITCH, _ENERGY = "/encoder/MatMul_1_output_0", "/encoder/Reshape_output_0", "/encoder/Reshape_1_output_0"
# Kokoro predicts a long silence at both ends, which is as slow to decode as speech. Trim it to a margin.
_SILENT_ENERGY = -3
_MARGIN_FRAMES = 3


@dataclass(frozen=True)
class Plan:
    style: Samples
    content: Samples
    pitch: Samples  # Hz, and near 0 where there is no voice
    energy: Samples


class Kokoro:
    def __init__(self, model: str, report: Report, revision: str | None = None) -> None:
        folder = fetch(model, [_WEIGHTS, "tokenizer.json"], report, revision=revision)
        if not ((folder / _WEIGHTS).exists() and (folder / "tokenizer.json").exists()):
            raise SetupError(f"{model} lacks {_WEIGHTS} or tokenizer.json. Name Kokoro 1.0's ONNX export.")
        report("Preparing the model", None)
        self.fingerprint = fingerprint(folder / _WEIGHTS)
        shutil.rmtree(derived_folder(f"kokoro-{self.fingerprint}"), ignore_errors=True)  # the same graphs, untuned
        self._predictor, self._decoder = load_derived(
            f"kokoro-tuned-{self.fingerprint}",
            lambda target: _split_graph(folder / _WEIGHTS, target),
            lambda parts: [onnx_session(parts / name, is_a_voice=True) for name in ("planner.onnx", "decoder.onnx")],
        )
        self._tokens: dict[str, int] = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]

    def plan(self, phonemes: str, pack: Samples, speed: float = 1) -> Plan:
        tokens = [self._tokens[phoneme] for phoneme in phonemes if phoneme in self._tokens]
        style = pack[None, len(tokens)]
        padded = np.array([[0, *tokens, 0]], np.int64)
        inputs = {"input_ids": padded, "style": style, "speed": np.array([speed], np.float32)}
        content, pitch, energy = self._predictor.run([_CONTENT, _PITCH, _ENERGY], inputs)
        audible = energy[0, ::2] > _SILENT_ENERGY
        start = max(audible.argmax() - _MARGIN_FRAMES, 0)
        end = len(audible) - audible[::-1].argmax() + _MARGIN_FRAMES
        return Plan(style, content[..., start:end], pitch[0, 2 * start : 2 * end], energy[0, 2 * start : 2 * end])

    def sound(self, plan: Plan) -> Samples:
        inputs = {"style": plan.style, _CONTENT: plan.content, _PITCH: plan.pitch[None], _ENERGY: plan.energy[None]}
        return np.ravel(self._decoder.run(None, inputs)[0])


def _split_graph(weights: Path, target: Path) -> None:
    import onnx.utils  # only the first start needs it

    from backend.worker.tuning import tuned

    model = onnx.load(weights)
    seam = [_CONTENT, _PITCH, _ENERGY]
    if not set(seam) <= {name for node in model.graph.node for name in node.output}:
        raise SetupError(f"{weights} is not the float32 export of Kokoro 1.0, and the voice match works with no other.")
    del model.graph.value_info[:]
    model.graph.value_info.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in seam
    )
    graph = onnx.utils.Extractor(model)
    onnx.save(graph.extract_model(["input_ids", "style", "speed"], seam), target / "planner.onnx")
    onnx.save(tuned(graph.extract_model(["style", *seam], [model.graph.output[0].name])), target / "decoder.onnx")
