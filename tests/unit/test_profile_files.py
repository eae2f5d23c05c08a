import pytest

from assets import ASSETS
from backend.config.profile import load_profile
from backend.errors import SetupError

PROFILE = """# Café booth
[engines.gemma]
role = "respond"
kind = "remote"
model = "google/gemma-4-E2B-it"
urls = ["http://127.0.0.1:8001/v1"]
"""


def load(folder, data):
    (folder / "booth.toml").write_bytes(data)
    return load_profile(str(folder / "booth.toml"))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(PROFILE.encode(), id="utf-8"),
        pytest.param(PROFILE.replace("\n", "\r\n").encode("utf-8-sig"), id="notepad"),
        pytest.param(f"\ufeff{PROFILE}".encode("utf-16-le"), id="powershell"),
        pytest.param(f"\ufeff{PROFILE}".encode("utf-16-be"), id="big-endian"),
    ],
)
def test_a_profile_loads_from_any_editor(tmp_path, data):
    profile = load(tmp_path, data)
    assert (profile.name, profile.engines["gemma"].urls) == ("booth", ("http://127.0.0.1:8001/v1",))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (PROFILE + "modle = 1", 'unknown key "engines.gemma.modle"'),
        ("port = 1\n" + PROFILE, 'unknown key "port"'),
        (PROFILE + "int8 = true", '"int8" means nothing for kind "remote"'),
        (PROFILE.replace('"respond"', '"talk"'), "engines.gemma.role: .*'listen', 'respond' or 'speak'"),
        (PROFILE.replace("model =", "#"), "engines.gemma.model: .*required"),
        (PROFILE.replace("urls =", "#"), "a remote engine needs urls"),
        (PROFILE.replace("http://", ""), "must start with http"),
        (PROFILE.replace("engines.gemma", "engines.default"), '"default" cannot name an engine'),
        (PROFILE + "context = ", "not valid TOML"),
        ("", "engines: .*required"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, reason):
    with pytest.raises(SetupError, match=rf"booth\.toml.*{reason}"):
        load(tmp_path, text.encode())


def test_an_old_encoding_gives_the_same_profile(tmp_path):
    assert load(tmp_path, PROFILE.encode("cp1252")) == load(tmp_path, PROFILE.encode())


def test_an_unknown_name_lists_the_built_in_profiles():
    with pytest.raises(SetupError, match=r'no profile "cpuu".* cpu\b'):
        load_profile("cpuu")


def test_every_built_in_profile_loads_and_can_hold_a_spoken_conversation():
    names = [path.stem for path in (ASSETS / "profiles").glob("*.toml")]
    assert "cpu" in names
    for name in names:
        assert {engine.role for engine in load_profile(name).engines.values()} == {"listen", "respond", "speak"}
