"""Gives each engine its model's card, once that model has loaded."""

from backend.config.profile import HELPER_ROLES
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.hub.cards import card_of
from backend.scheduling.tasks import in_the_background


async def read_cards(fleet: Fleet) -> None:
    def unread() -> list[Engine]:
        shown = (each for each in fleet.engines.values() if each.spec.role not in HELPER_ROLES)
        return [each for each in shown if each.capabilities and not each.card]

    while True:
        await fleet.changed.until(unread)
        for engine in unread():
            spec = engine.spec
            if spec.fallback and engine.model != spec.shown_model:
                spec = spec.model_copy(update={"model": engine.model, "revision": None, "licence": None, "card": None})
            engine.card = await in_the_background(lambda its=spec: card_of(its))  # type: ignore[misc]
