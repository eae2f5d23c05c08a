"""Which of a repository's or a folder's GGUF files are used."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.config.profile import EngineSpec
from backend.config.settings import Settings
from backend.engines.kinds.base import Host
from backend.engines.kinds.llama_cpp import LlamaCpp
from backend.engines.process import Children
from backend.errors import SetupError
from backend.hub.gguf import choose_files, fetch_gguf

GEMMA = [f"gemma-4-E2B-it-{quant}.gguf" for quant in ("BF16", "Q4_0", "Q8_0")]
ENCODERS = ["mmproj-gemma-4-E2B-it-BF16.gguf", "mmproj-gemma-4-E2B-it-Q8_0.gguf"]
OTHERS = ["README.md", "mtp-gemma-4-E2B-it-Q4_K_M.gguf", "imatrix.gguf"]


def found(folder, names, model=""):
    for name in names:
        (folder / name).touch()
    files = fetch_gguf(str(folder / model), None, print)
    return files.model.name, files.mmproj and files.mmproj.name


@settings(derandomize=True, database=None)
@given(st.permutations([*GEMMA, *ENCODERS, *OTHERS]))
def test_one_model_and_one_encoder_are_downloaded_whatever_the_order(names):
    assert choose_files("maker/gemma", names) == [GEMMA[1], ENCODERS[0]]
    assert choose_files("maker/gemma:q8_0", names) == [GEMMA[2], ENCODERS[0]]


def test_only_gemma_4_needs_its_encoder_in_bfloat16():
    names = [name.replace("gemma-4-E2B", "gemma-3-4b") for name in (*GEMMA, *ENCODERS)]
    assert choose_files("maker/gemma", names)[1] == "mmproj-gemma-3-4b-it-Q8_0.gguf"


def test_a_model_in_shards_comes_whole():
    shards = [f"{quant}/big-{quant}-0000{part}-of-00002.gguf" for quant in ("Q4_K_M", "Q8_0") for part in (1, 2)]
    assert choose_files("maker/big", shards) == shards[:2]


@pytest.mark.parametrize(
    ("model", "names", "cure"), [("a/b:Q2_K", GEMMA, "Q8_0"), ("a/b", ["model.safetensors"], "no GGUF model")]
)
def test_a_repository_without_the_file_is_refused_by_name(model, names, cure):
    with pytest.raises(SetupError, match=cure):
        choose_files(model, names)


def test_a_folder_gives_its_model_and_its_encoder(tmp_path):
    assert found(tmp_path, ["a.gguf", "._a.gguf", "notes.txt"]) == ("a.gguf", None)
    assert found(tmp_path, ["mmproj-F16.gguf"]) == ("a.gguf", "mmproj-F16.gguf")
    with pytest.raises(SetupError, match=r"a\.gguf, b\.gguf"):
        found(tmp_path, ["b.gguf"])


def test_two_quantisations_of_one_model_share_its_encoder(tmp_path):
    names = ["gemma-Q8_0.gguf", "gemma-UD-Q4_K_XL.gguf", "mmproj-F16.gguf"]
    assert found(tmp_path, names, names[1]) == (names[1], names[2])


def test_a_file_among_other_models_gets_only_its_own_encoder(tmp_path):
    assert found(tmp_path, [*GEMMA, *ENCODERS, "qwen-Q4_0.gguf"], GEMMA[0]) == (GEMMA[0], ENCODERS[0])
    assert found(tmp_path, [], "qwen-Q4_0.gguf") == ("qwen-Q4_0.gguf", None)
    with pytest.raises(SetupError, match="no file"):
        found(tmp_path, [], "gone.gguf")


def test_a_llama_server_that_ends_with_no_reason_is_started_once_more(tmp_path):
    spec = EngineSpec(role="respond", kind="llama.cpp", model="cut.gguf")
    kind = LlamaCpp("chat", spec, Host(Settings(data_dir=tmp_path), Children(tmp_path)))
    assert kind.diagnose([]) is None
    assert "cut off" in kind.diagnose(["E llama_model_load: data is not within the file bounds"])
    assert "gave no reason" in kind.diagnose([])
