"""omnibooth download: starts every local engine once and indexes the documents, which fetches all that they need."""

import asyncio
import time
from dataclasses import replace

from backend.api.serving import check_data_dir
from backend.booth import Booth
from backend.commands.auto_profile import choose_profile
from backend.config.hardware import find_card
from backend.config.settings import Settings
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.showcase.edit_store import EditedShowcase
from backend.voices.catalogue import default_reference

_SECONDS_BETWEEN_REPORTS = 5
_RESTARTS_BEFORE_GIVING_UP = 2


async def download(settings: Settings) -> bool:
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    local = {name: spec for name, spec in profile.engines.items() if spec.kind != "remote"}
    fleet = Fleet(replace(profile, engines=local), settings, card, default_reference())
    booth = Booth(settings, fleet, EditedShowcase.open(settings))
    async with booth.running():
        await until_settled(fleet)
        if not fleet.is_loading("speak"):
            await booth.voices.fetch_listed()
        failures = await booth.until_prepared()
        await booth.load_smart_turn()
        for problem in (*failures, *booth.loader.warnings()):
            print(problem)
        for engine in (*fleet.replaced, *fleet.engines.values()):
            print(f"{engine.name}: {engine.status.state}.", engine.status.for_the_owner, *engine.kind.advice)
        if fleet.replaced:
            print("Only its fallback is here. Mend the failure above, and download again.")
        are_ready = all(engine.status.state == "ready" for engine in fleet.engines.values())
        if complete := are_ready and not fleet.replaced and not failures:
            but = "" if local == profile.engines else ", but for its remote engines"
            print(f'The profile "{profile.name}" now starts with no network{but}.')
    return complete


async def until_settled(fleet: Fleet) -> None:
    """Wait until each engine is ready or will not be, saying now and then how far they are."""
    reported_at = time.monotonic()
    while starting := [engine for engine in fleet.engines.values() if _is_starting(engine)]:
        if time.monotonic() - reported_at > _SECONDS_BETWEEN_REPORTS:
            reported_at = time.monotonic()
            print("   ...", "; ".join(f"{engine.name}: {engine.status.detail}" for engine in starting), flush=True)
        await asyncio.sleep(0.2)


def _is_starting(engine: Engine) -> bool:
    return any(
        replica.status.state in ("waiting", "loading", "restarting") and replica.restarts < _RESTARTS_BEFORE_GIVING_UP
        for replica in engine.replicas
    )
