"""Linear layers in 8-bit integers, for x86 processors.

Torch's own dynamic quantisation uses one scale for a whole batch, so a visitor's words would depend on
who else is asking, and a few huge activations crush the rest. Here each row has its own scale, and a
Hadamard rotation, undone by the same rotation of the weights, first spreads those outliers.
"""

import warnings

import torch
from torch import Tensor, nn

_GROUP = 64
# Without VNNI, the processor adds pairs of products in 16 bits, which leaves 15 bits for the two factors.
_ACTIVATION_STEPS = 63
_WEIGHT_STEPS = 127


def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _GROUP:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    # Random signs keep an input whose values are all alike from piling up in one place.
    signs = torch.randint(2, (_GROUP, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return signs * matrix / 8


_ROTATION = _hadamard()


def int8_available(device: torch.device) -> bool:
    return device.type == "cpu" and "fbgemm" in torch.backends.quantized.supported_engines


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        rotated = _rotate(weight.float())
        scales = (rotated.abs().amax(dim=1) / _WEIGHT_STEPS).clamp_min(1e-12).double()
        with warnings.catch_warnings(action="ignore"):  # torch, whose release is pinned, means to move these
            quantised = torch.quantize_per_channel(rotated, scales, torch.zeros(len(scales)).long(), 0, torch.qint8)
            self._packed = torch.ops.quantized.linear_prepack(quantised, None)
        self._bias = None if bias is None else bias.float()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = _rotate(inputs)
        scales = rows.abs().amax(dim=-1, keepdim=True).clamp_min_(1e-12)
        outputs: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rows.div_(scales), 1 / _ACTIVATION_STEPS, _ACTIVATION_STEPS + 1, self._packed
        ).mul_(scales)
        return outputs if self._bias is None else outputs.add_(self._bias)


def fused(layers: list[nn.Linear], int8: bool) -> nn.Module:
    """Concatenate linear layers that share an input into one, in int8 if asked and if its width allows."""
    weight = torch.cat([layer.weight.detach() for layer in layers])
    bias = None if layers[0].bias is None else torch.cat([layer.bias.detach() for layer in layers])
    if int8 and weight.shape[1] % _GROUP == 0:
        return Int8Linear(weight, bias)
    linear = nn.Linear(weight.shape[1], weight.shape[0], bias is not None, device="meta")
    linear.weight = nn.Parameter(weight, requires_grad=False)
    if bias is not None:
        linear.bias = nn.Parameter(bias, requires_grad=False)
    return linear


def quantise_linears(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, fused([child], int8=True))
        else:
            quantise_linears(child)


def _rotate(values: Tensor) -> Tensor:
    return (values.reshape(-1, _GROUP) @ _ROTATION).view(values.shape)
