"""Linear layers in 8-bit integers: the scheme, which `graph.py` shares, and its module for torch on x86.

Stock dynamic quantisation uses one scale for a whole batch, so a visitor's words would depend on
who else is asking, and a few huge activations crush the rest. Here each row has its own scale, and a
Hadamard rotation, undone by the same rotation of the weights, first spreads those outliers.
"""

import warnings

import torch
from torch import Tensor, nn

GROUP = 64
# Without VNNI, the processor adds pairs of products in 16 bits, which leaves 15 bits for the two factors.
ACTIVATION_STEPS = 63
_WEIGHT_STEPS = 127


def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < GROUP:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    # Random signs keep an input whose values are all alike from piling up in one place.
    signs = torch.randint(2, (GROUP, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return signs * matrix / 8


ROTATION = _hadamard()


def quantised(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate and quantise a weight matrix. Return its int8 values, and the scale of each output channel."""
    rotated = _rotate(weight.float())
    scales = (torch.maximum(rotated.amax(dim=1), -rotated.amin(dim=1)) / _WEIGHT_STEPS).clamp_min(1e-12)
    return rotated.div_(scales[:, None]).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        values, scales = quantised(weight)
        rounded, zeros = values * scales[:, None], torch.zeros(len(scales)).long()
        with warnings.catch_warnings(action="ignore"):  # these are deprecated, but torch's release is pinned
            matrix = torch.quantize_per_channel(rounded, scales.double(), zeros, 0, torch.qint8)
            self._packed = torch.ops.quantized.linear_prepack(matrix, None)
        self._bias = None if bias is None else bias.float()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = _rotate(inputs)
        scales = rows.abs().amax(dim=-1, keepdim=True).clamp_min_(1e-12)
        outputs: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rows.div_(scales), 1 / ACTIVATION_STEPS, ACTIVATION_STEPS + 1, self._packed
        ).mul_(scales)
        return outputs if self._bias is None else outputs.add_(self._bias)


def quantise_linears(module: nn.Module) -> None:
    """Replace a module's linear layers with int8 ones, where the CPU and the layer's width allow it."""
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        return
    for name, child in module.named_children():
        if isinstance(child, nn.Linear) and child.in_features % GROUP == 0:
            setattr(
                module, name, Int8Linear(child.weight.detach(), None if child.bias is None else child.bias.detach())
            )
        else:
            quantise_linears(child)


def _rotate(values: Tensor) -> Tensor:
    return (values.reshape(-1, GROUP) @ ROTATION).view(values.shape)
