"""omnibooth evaluate: scores every listener on a team's own clips."""

import asyncio
import os
import time
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from backend.api.serving import check_data_dir
from backend.commands.auto_profile import choose_profile
from backend.commands.download import until_settled
from backend.commands.evaluate.clip_table import Entry, read_clip_table
from backend.commands.evaluate.report import as_a_page, as_json, as_lines
from backend.commands.evaluate.results import Hearing, Result, differences
from backend.config.hardware import find_card, usable_cores
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import BadInput, BoothError, SetupError
from backend.gate.requests import ListenRequest
from backend.media.babble import with_babble
from backend.media.clip import Clip, decode_clip, make_clip
from backend.scheduling.scheduler import Scheduler
from backend.showcase.vocabulary import Vocabulary
from backend.text.error_rate import score
from backend.turns.transcriber import Transcriber
from backend.voices.catalogue import default_reference


async def evaluate(settings: Settings, table: Path, json: Path | None, page: Path, babble: float | None) -> None:
    entries = read_clip_table(table)
    for target in filter(None, (json, page)):
        if target.is_dir() or not os.access(target.parent, os.W_OK):
            raise SetupError(f"{target} cannot be written. Name a file in a folder that is there.")
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    if not (listeners := {name: spec for name, spec in profile.engines.items() if spec.role == "listen"}):
        raise SetupError(f"The profile {profile.name} has no listener. Name one with --listen.")
    fleet = Fleet(replace(profile, engines=listeners), settings, card, default_reference())
    transcriber = Transcriber(fleet, Scheduler(1, 1, usable_cores()), lambda: Vocabulary((), bool))
    async with fleet.running():
        await until_settled(fleet)
        if failed := [each for each in fleet.engines.values() if each.status.state != "ready"]:
            raise SetupError(f"{failed[0].name} did not start. {failed[0].status.for_the_owner}")
        results = [Result(name, engine.model) for name, engine in fleet.engines.items()]
        for entry in tqdm(entries, unit="clip", leave=False, disable=None):
            clip = await asyncio.to_thread(_clip, entry, settings, babble)
            for result in results:
                result.hearings.append(await _hear(transcriber, result.name, entry, clip))
    compared = differences(results)
    print("", *as_lines(results, compared), sep="\n")
    if json:
        await asyncio.to_thread(json.write_text, as_json(results, compared), "utf-8")
    await asyncio.to_thread(page.write_text, as_a_page(results, compared, table.name, babble), "utf-8")
    print(f"\nA page to send is at {page}.")


def _clip(entry: Entry, settings: Settings, babble: float | None) -> Clip | str:
    """Returns a clip, or why its file cannot be read. A file with no speech gives neither."""
    try:
        if entry.file.stat().st_size > settings.max_upload_bytes:
            return f"It is over {settings.max_upload_mb:g} MB. Raise OMNIBOOTH_MAX_UPLOAD_MB, or split it."
        clip = decode_clip(entry.file.read_bytes(), settings.max_clip_seconds)
        return clip if babble is None else make_clip(with_babble(clip, babble))
    except OSError as error:
        return f"{error.strerror}."
    except BadInput as error:
        return "" if error.code == "no_speech" else error.message


async def _hear(transcriber: Transcriber, listener: str, entry: Entry, clip: Clip | str) -> Hearing:
    unheard = Hearing(entry, "", score(entry.text, "", entry.language))
    if isinstance(clip, str):
        return replace(unheard, error=clip)
    began = time.monotonic()
    try:
        heard = await transcriber.hear(clip, ListenRequest(entry.language, listener, is_bare=True), lambda _: None)
    except BoothError as error:
        return replace(unheard, error=error.message)
    spent = time.monotonic() - began
    return Hearing(entry, heard.text, score(entry.text, heard.text, entry.language), clip.seconds, spent)
