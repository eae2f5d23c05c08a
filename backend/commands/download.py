"""omnibooth download: starts every local engine once, which fetches and prepares all that it will need."""

import asyncio
import time
from dataclasses import replace

from backend.config.auto import choose_profile
from backend.config.hardware import find_card
from backend.config.settings import Settings
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.serving import check_data_dir
from backend.voices.catalogue import default_reference

_SECONDS_BETWEEN_REPORTS = 5
_RESTARTS_BEFORE_GIVING_UP = 2


async def download(settings: Settings) -> bool:
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    local = {name: spec for name, spec in profile.engines.items() if spec.kind != "remote"}
    if not local:
        print(f'Every engine of the profile "{profile.name}" is remote, so there is nothing to download.')
        return True
    fleet = Fleet(replace(profile, engines=local), settings, card, default_reference())
    async with fleet.running():
        await until_settled(fleet)
        for engine in (*fleet.replaced, *fleet.engines.values()):
            print(f"{engine.name}: {engine.status.state}.", engine.status.for_the_owner, *engine.kind.advice)
        if fleet.replaced:
            print("Only its fallback is here. Mend the failure above, and download again.")
        if complete := not fleet.replaced and all(engine.status.state == "ready" for engine in fleet.engines.values()):
            print(f'The profile "{profile.name}" now starts with no network.')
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
