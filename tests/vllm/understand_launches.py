"""What the servers' own parsers, settings and checks make of the app's launches: understand_launches.py JSON.

It also has vLLM raise the errors that a start on a card can end in, and prints their messages.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import torch
from vllm import envs
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.transformers_utils import model_arch_config_convertor as convertors
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.attention.backends.registry import AttentionBackendEnum
from vllm.v1.core.kv_cache_utils import _check_enough_kv_cache_memory
from vllm.v1.worker.utils import request_memory
from vllm_omni.config.resolver import resolve_omni_config
from vllm_omni.config.stage_config import load_deploy_config
from vllm_omni.entrypoints.cli.serve import OmniServeCommand
from vllm_omni.utils.tracking_parser import TrackingArgumentParser

QWEN3_TTS = {"model_type": "qwen3_tts", "architectures": ["Qwen3TTSForConditionalGeneration"], "tts_model_type": "base"}
VARIABLES = ("VLLM_USE_FLASHINFER_SAMPLER", "VLLM_USE_DEEP_GEMM", "VLLM_ENGINE_READY_TIMEOUT_S")


def claimed_gb(share, total_gb, free_gb):
    card = SimpleNamespace(total_memory=total_gb * 2**30, free_memory=free_gb * 2**30, device_="cuda:0")
    return request_memory(card, SimpleNamespace(gpu_memory_utilization=share)) / 2**30


def stages_of(parsed):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(QWEN3_TTS))
        unset = dict.fromkeys(["trust_remote_code", "cli_overrides", "strategy_config_path"])
        resolved = resolve_omni_config(
            folder, deploy_config_path=parsed.deploy_config, stage_overrides=parsed.stage_overrides, **unset
        )
    return [resolved.stage_by_id(number) for number in (0, 1)]


def understood(arguments, variables, total_gb, free_gb):
    is_omni = "--omni" in arguments
    parser, command = (
        (TrackingArgumentParser(), OmniServeCommand()) if is_omni else (FlexibleArgumentParser(), ServeSubcommand())
    )
    command.subparser_init(parser.add_subparsers(dest="subparser"))
    parsed = parser.parse_args(arguments)
    command.validate(parsed)
    facts = {name: getattr(parsed, name) for name in ("host", "port", "tensor_parallel_size")}
    with patch.dict(os.environ, variables):
        facts |= {name: envs.environment_variables[name]() for name in VARIABLES}
    attention = parsed.stage_overrides["0"].get("attention_backend") if is_omni else parsed.attention_backend
    facts["attention"] = attention and AttentionBackendEnum[attention].name
    if not is_omni:
        return facts | {"gb": claimed_gb(parsed.gpu_memory_utilization, total_gb, free_gb)}
    (connector,) = load_deploy_config(parsed.deploy_config).connectors.values()
    talker, decoder = stages_of(parsed)
    return facts | {
        "gb": sum(claimed_gb(it.cache_config.gpu_memory_utilization, total_gb, free_gb) for it in (talker, decoder)),
        "cached_tokens": talker.cache_config.kv_cache_memory_bytes // (28 * 8 * 128 * 2 * 2),
        "context": talker.scheduler_config.max_model_len,
        "chunks": connector["extra"],
        "decoder": [decoder.scheduler_config.max_num_batched_tokens, decoder.scheduler_config.max_num_seqs],
        "patience": min(parsed.init_timeout, parsed.stage_init_timeout),
    }


def on_an_old_card():
    with patch.dict(sys.modules, {name: MagicMock() for name in ("vllm._C", "vllm._C_stable_libtorch")}):
        from vllm.platforms.cuda import CudaPlatformBase
    card = MagicMock(has_device_capability=lambda _: False)
    CudaPlatformBase.check_if_supports_dtype.__func__(card, torch.bfloat16)


def message_of(fault):
    try:
        fault()
    except ValueError as error:
        return f"ValueError: {error}"


if __name__ == "__main__":
    faults = {
        "card in use": lambda: claimed_gb(0.9, 24, 20),
        "no cache": lambda: _check_enough_kv_cache_memory(0, lambda: 2**30, 8192, lambda _: 0),
        "small cache": lambda: _check_enough_kv_cache_memory(2**20, lambda: 2**30, 8192, lambda _: 8),
        "old card": on_an_old_card,
    }
    gemma_4 = convertors.Gemma4ModelArchConfigConvertor
    result = {
        "launches": [understood(**launch) for launch in json.loads(sys.argv[1])],
        "errors": {name: message_of(fault) for name, fault in faults.items()},
        "gemma4": [name for name, each in convertors.MODEL_ARCH_CONFIG_CONVERTORS.items() if each is gemma_4],
    }
    print(json.dumps(result))
