"""Writes a checkpoint's layers as an ONNX graph, one matrix at a time, so that the float model is never in memory."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

from backend.errors import SetupError
from backend.hub.checkpoints import weight_files
from backend.worker.int8 import ACTIVATION_STEPS, GROUP, ROTATION, quantised

FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64
CONTRIB = "com.microsoft"

FORMAT = 1  # raise it when the graphs that are cached no longer suit the code
_MAX_INLINE_BYTES = 1024  # small constants stay inline, because shapes must be in the graph itself
_ALIGNMENT = 2**16  # at which ONNX Runtime maps weights instead of copying them


class Weights:
    """The tensors of a checkpoint, read when they are asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder, files = folder, weight_files(folder)
        self.sources = [folder / "config.json", *files]
        self._files = {name: file for file in files for name in safe_open(file, "pt").offset_keys()}

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise SetupError(f"The checkpoint in {self._folder} lacks {name}. Download or save it again, whole.")
        with safe_open(self._files[name], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor


class Graph:
    """Builds an ONNX graph. Each method adds nodes and returns the name of their result."""

    def __init__(self, file: Path, weights: Weights, int8: bool) -> None:
        self._file, self._weights, self._int8 = file, weights, int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._numbers = count()
        self._rotation = self.constant(ROTATION.numpy()) if int8 else ""

    def op(self, kind: str, *inputs: str, outputs: Sequence[str] = (), **attributes: Any) -> str:
        outputs = outputs or [f"{kind}{next(self._numbers)}"]
        self._nodes.append(onnx.helper.make_node(kind, inputs, outputs, **attributes))
        return outputs[0]

    def constant(self, value: NDArray[Any] | np.generic | list[int]) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        if array.nbytes <= _MAX_INLINE_BYTES:
            self._constants.append(onnx.numpy_helper.from_array(array, name))
            return name
        with (data := self._file.with_suffix(".data")).open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            place = {"location": data.name, "offset": file.tell(), "length": array.nbytes}
            file.write(np.ascontiguousarray(array).data)
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=kind, data_location=onnx.TensorProto.EXTERNAL)
        tensor.external_data.extend(onnx.StringStringEntryProto(key=key, value=str(at)) for key, at in place.items())
        self._constants.append(tensor)
        return name

    def weight(self, name: str) -> str:
        return self.constant(self._weights[name].float().numpy())

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, self.constant(list(shape)))

    def linear(self, rows: str, *layers: str, exact: bool = False, factor: float = 1) -> str:
        """Add linear layers that share an input as one fused product, whose result is multiplied by `factor`."""
        weight = torch.cat([self._weights[f"{layer}.weight"].flatten(1) for layer in layers])
        has_bias = f"{layers[0]}.bias" in self._weights
        bias = torch.cat([self._weights[f"{layer}.bias"] for layer in layers]) if has_bias else None
        return self.affine(rows, weight, bias, exact, factor)

    def affine(self, rows: str, weight: Tensor, bias: Tensor | None, exact: bool = False, factor: float = 1) -> str:
        """Add a matrix product, in int8 (see `int8.py`) if the width allows."""
        if self._int8 and not exact and weight.shape[1] % GROUP == 0:
            result = self._int8_product(rows, weight, factor)
        else:
            result = self.op("MatMul", rows, self.constant(factor * weight.float().T.numpy()))
        return result if bias is None else self.op("Add", result, self.constant(factor * bias.float().numpy()))

    def for_each_part(self, rows: str, starts: str, ends: str, width: int, body: Callable[[str], str]) -> str:
        """Add a loop that gives `body` each stretch of the rows by itself, and joins its results."""
        outer, self._nodes = self._nodes, []
        number, going, before = (f"{name}{next(self._numbers)}" for name in ("number", "going", "before"))
        index = self.op("Unsqueeze", number, self.constant([0]))
        part = self.op("Slice", rows, self.op("Gather", starts, index), self.op("Gather", ends, index))
        results = self.op("Identity", going), self.op("Concat", before, body(part), axis=0)
        described, kinds = onnx.helper.make_tensor_value_info, (onnx.TensorProto.BOOL, FLOAT)
        inputs = [described(number, INT64, []), described(going, kinds[0], []), described(before, FLOAT, [None, width])]
        outputs = [described(name, kind, None) for name, kind in zip(results, kinds, strict=True)]
        loop, self._nodes = onnx.helper.make_graph(self._nodes, number, inputs, outputs), outer
        nothing = self.constant(np.zeros((0, width), np.float32))
        return self.op("Loop", self.op("Size", starts), "", nothing, body=loop)

    def save(self, inputs: Mapping[str, int], outputs: Sequence[str]) -> None:
        """Write the graph. `inputs` maps each name to its element type; outputs are floats."""
        described = onnx.helper.make_tensor_value_info
        graph = onnx.helper.make_graph(
            self._nodes,
            self._file.stem,
            [described(name, kind, None) for name, kind in inputs.items()],
            [described(name, FLOAT, None) for name in outputs],
            self._constants,
        )
        versions = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid(CONTRIB, 1)]
        self._file.write_bytes(onnx.helper.make_model(graph, opset_imports=versions, ir_version=11).SerializeToString())

    def _int8_product(self, rows: str, weight: Tensor, factor: float) -> str:
        rotated = self.op("MatMul", self.reshape(rows, -1, GROUP), self._rotation)
        rotated = self.reshape(rotated, -1, weight.shape[1])
        peaks = self.op("ReduceMax", self.op("Abs", rotated), self.constant([1]))  # a row of zeros gets zeros back
        step, zero = self.constant(np.float32(1 / ACTIVATION_STEPS)), self.constant(np.uint8(ACTIVATION_STEPS + 1))
        integers = self.op("QuantizeLinear", self.op("Div", rotated, peaks), step, zero)
        values, scales = quantised(weight)
        matrix, scale = self.constant(values.T.contiguous().numpy()), self.constant(factor * scales.numpy())
        product = self.op("MatMulIntegerToFloat", integers, matrix, step, scale, zero, domain=CONTRIB)
        return self.op("Mul", product, peaks)
