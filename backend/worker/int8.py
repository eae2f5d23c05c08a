"""Linear layers in 8-bit integers: the scheme that `graph.py` writes.

Stock dynamic quantisation uses one scale for a whole batch, so a visitor's words would depend on
who else is asking, and a few huge activations crush the rest. Here each row has its own scale, and a
Hadamard rotation, undone by the same rotation of the weights, first spreads those outliers.
"""

import torch
from torch import Tensor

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


def _rotate(values: Tensor) -> Tensor:
    return (values.reshape(-1, GROUP) @ ROTATION).view(values.shape)
