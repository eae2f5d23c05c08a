"""Parses vLLM's output for start-up progress and for the cause of a failure."""

import re
from collections.abc import Sequence
from pathlib import Path

_STAGES = (
    (r"checkpoint shards: +(\d+)%", "Loading the weights"),
    (r"Capturing CUDA graph.*?(\d+)%", "Tuning for this GPU"),
    (r"Starting to load model", "Loading the weights"),
    (r"Dynamo bytecode|Compiling a graph", "Compiling, which is slow the first time"),
    (r"KV cache size|Warming up", "Warming up"),
)
_DIAGNOSES = (
    (
        r"Could not find nvcc|Ninja build failed",
        "vLLM tried to compile FlashInfer's kernels, which needs the CUDA toolkit: install that, or unset "
        'VLLM_USE_FLASHINFER_SAMPLER and add "--attention-backend", "TRITON_ATTN" to args.',
    ),
    (r"Failed to find C compiler", "vLLM needs a C compiler: install one (apt install build-essential)."),
    (r"Python\.h: No such file", "vLLM needs Python.h: install Python's headers (apt install python3-dev)."),
    (
        r"less than desired GPU memory|Error in memory profiling",
        "Another program is using the GPU memory that {model} needs: close the ones that nvidia-smi lists.",
    ),
    (
        r"No available memory for the cache|available KV cache memory \(",
        "{model} does not fit its share of the card: give it a larger memory_gb or a smaller context in the profile.",
    ),
    (
        r"out of memory",
        "The card ran out of memory for {model}: close other programs on it, or lower max_requests or context.",
    ),
    (r"Bfloat16 is only supported", "This card has no bfloat16, which {model} needs: use --profile laptop."),
    (
        r"driver on your system is too old|driver version is insufficient",
        "The NVIDIA driver is too old for vLLM: install the newest one, then start again.",
    ),
    (
        r"gated repo|GatedRepoError",
        "{model}, or a model that it is built on, is gated: accept its terms on the Hub and set HF_TOKEN.",
    ),
    (
        r"Failed to infer device type|No CUDA GPUs are available|libcuda\.so(?: cannot found|\.1: cannot open)",
        "vLLM finds no GPU that it can use: check that nvidia-smi works, or use --profile cpu.",
    ),
    (
        r"error: ((?:unrecognized arguments|argument ).*)",
        'vLLM refuses its arguments ({0}): fix "args" in the profile.',
    ),
)


def progress(line: str) -> tuple[str, float | None] | None:
    for pattern, stage in _STAGES:
        if found := re.search(pattern, line):
            return stage, int(found.group(1)) / 100 if found.groups() else None
    return None


def diagnose(last_lines: Sequence[str], model: str, log_file: Path) -> str | None:
    output = "\n".join(
        line for line in last_lines if "WARNING" not in line
    )  # warnings can quote errors that did not occur
    for pattern, message in _DIAGNOSES:
        if found := re.search(pattern, output):
            return message.format(*found.groups(), model=model)
    if errors := re.findall(r"\b\w+Error: .*", output):  # the first is the cause, and the rest follow from it
        return f"vLLM could not start {model} ({errors[0][:200]}). See {log_file}."
    return None
