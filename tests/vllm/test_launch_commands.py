"""The launches for a card, against vLLM's and vLLM-Omni's own code. None of it needs a card."""

import json
import re
from email import message_from_string
from types import SimpleNamespace

import pytest

from backend.config import gpu_plan
from backend.config.hardware import Card
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.engines.kinds.vllm_log import diagnose
from backend.gate.families import FAMILIES
from harness.servers import ROOT
from tests.vllm.conftest import ENVIRONMENT, run, vllm_python

pytestmark = pytest.mark.vllm
RTX_4090, H100, B200 = (
    Card("RTX 4090 under a desktop", 24, 22.2, "580.1", 8.9),
    Card("H100", 79.6, 79.1, "580.1", 9.0),
    Card("B200", 179, 178, "580.1", 10.0),
)


@pytest.fixture(scope="module")
def understood(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    profiles = [("gpu", RTX_4090), ("gpu-full", H100), ("gpu", B200)]
    for number, example in enumerate(re.findall(r"```toml\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)):
        (folder / f"{number}.toml").write_text(re.sub("api_key_env.*", "", example))
        profiles.append((str(folder / f"{number}.toml"), H100))
    launches, planned = [], []
    for profile, card in profiles:
        fleet = Fleet(load_profile(profile), Settings(data_dir=folder, vllm_env=ENVIRONMENT), card, None)
        for name, gigabytes in fleet.host.planned_gb.items():
            command = fleet.engines[name].kind.command(8123)
            variables = {name: value for name, value in command.variables().items() if name.startswith("VLLM_")}
            sizes = {"total_gb": card.total_gb, "free_gb": card.free_gb}
            launches.append({"arguments": command.arguments[1:], "variables": variables, **sizes})
            planned.append({"planned_gb": gigabytes, "card": card})
    result = json.loads(run(vllm_python("understand_launches.py", json.dumps(launches))).splitlines()[-1])
    result["launches"] = [facts | plan for facts, plan in zip(result["launches"], planned, strict=True)]
    return SimpleNamespace(**result)


def test_the_gpu_profiles_and_the_docs_examples_parse(understood):
    assert {(facts["host"], facts["port"]) for facts in understood.launches} == {("127.0.0.1", 8123)}
    assert max(facts["tensor_parallel_size"] for facts in understood.launches) == 4


def test_nothing_is_left_on_that_needs_nvcc(understood):
    for facts in understood.launches:
        assert (facts["VLLM_USE_FLASHINFER_SAMPLER"], facts["VLLM_USE_DEEP_GEMM"]) == (False, False)
        assert facts["attention"] in (("TRITON_ATTN", "FLASH_ATTN") if facts["card"] == B200 else (None,))


def test_vllm_grants_each_share_and_together_they_fit_what_is_free(understood):
    for facts in understood.launches:
        assert facts["planned_gb"] - 0.4 < facts["gb"] <= facts["planned_gb"] + 1e-6
    assert sum(facts["gb"] for facts in understood.launches if facts["card"] == RTX_4090) <= RTX_4090.free_gb - 1.5


def test_qwen3_tts_has_its_second_stage_bounded_growing_chunks_and_time_to_compile(understood):
    speakers = [facts for facts in understood.launches if "decoder" in facts]
    assert len(speakers) >= 4
    for facts in speakers:
        assert facts["decoder"] == [32_768, 8]
        assert facts["context"] < facts["cached_tokens"] == 8192
        assert {"codec_chunk_ramp", "codec_streaming"} <= facts["chunks"].keys()
        assert (facts["patience"], facts["VLLM_ENGINE_READY_TIMEOUT_S"]) == (3600, 3600)


def test_each_of_vllms_own_errors_gets_its_own_cure(understood):
    cures = {fault: diagnose([message], "it", "log") for fault, message in understood.errors.items()}
    assert "close the ones" in cures["card in use"] and "memory_gb" not in cures["card in use"]
    assert "larger memory_gb" in cures["no cache"] and "larger memory_gb" in cures["small cache"]
    assert "no bfloat16" in cures["old card"]


def test_the_family_has_every_multimodal_gemma_4_that_vllm_has(understood):
    assert {name for name in understood.gemma4 if not name.endswith("_text")} == set(FAMILIES["gemma4"].model_types)


def test_the_newest_python_is_vllm_omnis_own():
    (metadata,) = ENVIRONMENT.glob("lib/python3.11/site-packages/vllm_omni-*/METADATA")
    major, minor = gpu_plan._NEWEST_PYTHON
    assert f"<{major}.{minor + 1}" in message_from_string(metadata.read_text())["Requires-Python"]
