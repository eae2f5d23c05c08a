import json
import re

import pytest
from backend.config.memory_plan import plan_memory
from backend.engines.vllm import VllmLauncher
from backend.engines.vllm_environment import VllmEnvironment

from backend.config.hardware import Card
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.engines.process import Children
from tests.servers import ROOT
from tests.vllm.conftest import ENVIRONMENT, run, vllm_python

pytestmark = pytest.mark.vllm


def test_the_gpu_profiles_and_the_docs_examples_parse_with_the_servers_own_parsers(tmp_path):
    children = Children(tmp_path)
    environment = VllmEnvironment(Settings(data_dir=tmp_path, vllm_env=ENVIRONMENT), children)
    profiles = [("gpu", 22.5), ("gpu-full", 79.6)]
    for number, example in enumerate(re.findall(r"```toml\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)):
        (tmp_path / f"{number}.toml").write_text(example)
        profiles.append((str(tmp_path / f"{number}.toml"), 79.6))
    commands, shares = [], []
    for name, gigabytes in profiles:
        profile = load_profile(name)
        for engine, share in plan_memory(profile, Card("A card", gigabytes, "580.1"), own_build=False).items():
            launcher = VllmLauncher(engine, profile.engines[engine], share, environment, children)
            commands.append(launcher.command(8123).arguments[1:])
            shares.append(share)

    parsed = json.loads(run(vllm_python("parse_commands.py", json.dumps(commands))).splitlines()[-1])
    assert {(facts["host"], facts["port"]) for facts in parsed} == {("127.0.0.1", 8123)}
    assert [facts["share"] for facts in parsed] == pytest.approx(shares, abs=0.002)
    assert max(facts["tensor_parallel_size"] for facts in parsed) == 4
    assert {"codec_chunk_ramp", "codec_streaming"} <= parsed[1]["chunks"].keys()
