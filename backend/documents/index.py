"""Embeds the documents' passages. Vectors are cached, so an edit embeds only what changed."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from backend.config.hardware import usable_cores
from backend.config.profile import EngineSpec
from backend.documents.cache import cached, entries_of
from backend.documents.files import Documents
from backend.documents.passages import Passage
from backend.documents.search import Library, Vectors, texts_to_embed
from backend.engines.engine import Engine
from backend.events import drain
from backend.gate.jobs import RetrievalJob
from backend.helper.encoder import embed_passages
from backend.hub.bert import MULTILINGUAL_ENCODER
from backend.hub.files import derived_folder

ENGINE = EngineSpec(
    role="retrieve",
    kind="embedded",
    model="mixedbread-ai/mxbai-rerank-xsmall-v1",
    revision="b5c6e9da73abc3711f593f705371cdbe9e0fe422",
)
_TEXTS_AT_ONCE = min(8, usable_cores())
_FILE = "by-passage.npz"


async def index(
    engine: Engine, documents: Documents, report: Callable[[float], None], before: Library | None = None
) -> Library:
    """`before` is the library in force, whose files need not be looked at again."""
    passages = [passage for file in documents.passages for passage in file]
    retrieve, vectors, done = partial(_retrieve, engine), dict[str, Vectors](), 0
    indexed = await asyncio.to_thread(_indexed, documents, before)
    for path, file in zip(documents.files, documents.passages, strict=True):
        if path in indexed:
            vectors |= indexed[path]
            done += len(file)
            continue
        digests, known = await asyncio.to_thread(_known, path, file)
        new = [text for text, digest in digests.items() if digest not in known]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            report((done + len(file) * start / len(new)) / len(passages))
            texts = tuple(new[start : start + _TEXTS_AT_ONCE])
            known |= zip(map(_digest, texts), await embed_passages(texts), strict=True)
        vectors |= {text: known[digest] for text, digest in digests.items()}
        done += len(file)
        entry = await asyncio.to_thread(vectors_entry, file)
        await asyncio.to_thread(cached, entry, path, partial(_save, {each: known[each] for each in digests.values()}))
    return await asyncio.to_thread(Library, retrieve, passages, vectors, documents.languages)


def _indexed(documents: Documents, before: Library | None) -> dict[Path, dict[str, Vectors]]:
    found = (
        (path, before and before.vectors_of(file))
        for path, file in zip(documents.files, documents.passages, strict=True)
    )
    return {path: vectors for path, vectors in found if vectors}


def vectors_entry(passages: Sequence[Passage]) -> str:
    """Returns the name of the cache entry for one file's embeddings."""
    return "vectors-" + _digest("\n".join(texts_to_embed(passages)))


def _known(path: Path, passages: Sequence[Passage]) -> tuple[dict[str, str], dict[str, Vectors]]:
    """Returns the digest of each text to embed, and the vectors that are stored, by their digests."""
    stored = _stored([derived_folder(vectors_entry(passages)), *entries_of(path)])
    return {text: _digest(text) for text in texts_to_embed(passages)}, stored


def _digest(text: str) -> str:
    return hashlib.sha256(ascii((MULTILINGUAL_ENCODER.revision, text)).encode()).hexdigest()[:24]


def _stored(folders: Sequence[Path]) -> dict[str, Vectors]:
    known: dict[str, Vectors] = {}
    for file in (folder / _FILE for folder in dict.fromkeys(folders) if (folder / _FILE).exists()):
        with np.load(file) as stored:
            known |= zip(stored["digests"].tolist(), stored["vectors"], strict=True)
    return known


def _save(vectors: dict[str, Vectors], folder: Path) -> None:
    np.savez(folder / _FILE, digests=list(vectors), vectors=np.array(list(vectors.values())))


async def _retrieve(engine: Engine, job: RetrievalJob) -> Vectors:
    return np.array((await drain(engine.run(job, lambda client: client.retrieve(job))))[-1], np.float32)
