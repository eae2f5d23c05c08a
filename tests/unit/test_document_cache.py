"""The cache keeps nothing of a document's earlier versions, or of one that is gone."""

from backend.documents.cache import prune
from backend.documents.files import read_documents
from backend.hub import files as hub


def test_pruning_removes_old_versions_and_deleted_documents_and_leaves_another_showcases(tmp_path, monkeypatch):
    (cache := tmp_path / "cache" / "derived").mkdir(parents=True)
    monkeypatch.setattr(hub, "cached_assets_path", lambda *_: cache)
    for name in ("whisper-1", "vectors-of-an-earlier-release"):
        (cache / name).mkdir()

    def load(name, fact):
        (tmp_path / name).write_text(f"It costs {fact}.")
        documents = read_documents([tmp_path / name])
        prune(documents.files, documents.cache_entries)
        kept = " ".join(file.read_text() for file in cache.glob("*/content.json"))
        return [each for each in ("$1", "$2", "$3") if each in kept]

    assert load("theirs.md", "$1") == ["$1"]
    assert load("ours.md", "$2") == ["$1", "$2"]
    assert load("ours.md", "$3") == ["$1", "$3"]
    (tmp_path / "theirs.md").unlink()
    assert load("ours.md", "$3") == ["$3"]
    assert sorted(folder.name.partition("-")[0] for folder in cache.iterdir()) == ["document", "whisper"]
