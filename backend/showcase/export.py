"""Writes a showcase as a folder with all its files, which --showcase opens anywhere."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from backend.config.showcase import Showcase, is_voice_file
from backend.documents.files import files_beside, find_files


def write_showcase(folder: Path, showcase: Showcase) -> None:
    keys = showcase.model_dump(mode="json", exclude_none=True, exclude_unset=True)
    used: set[str] = set()

    def copied(source: Path, under: str, beside: Sequence[Path] = ()) -> str:
        names = (f"{under}/{number or ''}/{source.name}".replace("//", "/") for number in range(len(used) + 1))
        used.add((name := next(each for each in names if each.lower() not in used)).lower())  # two may have one name
        for each in (source, *beside):
            target = (folder / name).parent / each.relative_to(source.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(each, target)
        return name

    for table in (keys, *keys.get("examples", ())):
        for key in table.keys() & {"logo", "audio", "picture"}:
            table[key] = copied(Path(table[key]), "media")
    if voice := voice_file(showcase):
        keys["voice"] = copied(voice, "media")
    if documents := find_files(showcase.documents)[0]:
        keys["documents"] = [copied(each, "documents", files_beside(each)) for each in documents]
    for table in (keys, *keys.get("faq", ())):
        for key in table.keys() & {"greeting", "decline", "pitch", "answer"}:
            table[key] = table[key]["*"] if [*table[key]] == ["*"] else table[key]
    (folder / "showcase.toml").write_text(tomlkit.dumps(keys), "utf-8")


def as_zip(showcase: Showcase) -> bytes:
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        write_showcase(Path(scratch), showcase)
        for file in sorted(Path(scratch).rglob("*")):
            archive.write(file, "showcase" / file.relative_to(scratch))
    return data.getvalue()


def voice_file(showcase: Showcase) -> Path | None:
    return Path(showcase.voice) if showcase.voice and is_voice_file(showcase.voice) else None
