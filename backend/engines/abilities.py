"""What a booth's engines can do for a visitor, so that nothing else is offered."""

from collections.abc import Sequence

from backend.config.profile import EngineSpec
from backend.gate.capabilities import Capabilities
from backend.gate.families import FAMILIES
from backend.gate.identify import family_from_path


def expected_capabilities(spec: EngineSpec) -> Capabilities | None:
    """Returns those of a responder's family, if its profile or its name tells that."""
    family = FAMILIES.get(spec.family or "") or family_from_path(spec.model, "respond")
    return family.capabilities if family else None


def abilities(engines: Sequence[tuple[EngineSpec, Capabilities | None]]) -> frozenset[str]:
    """Returns some of "see", "hear" and "speak". A responder that is not known yet may both see and hear."""
    responders = [known or expected_capabilities(spec) for spec, known in engines if spec.role == "respond"]
    roles = {spec.role for spec, _ in engines}
    found = {
        "see": any(not each or each.max_pictures for each in responders),
        "hear": "listen" in roles or any(not each or each.max_clips for each in responders),
        "speak": "speak" in roles,
    }
    return frozenset(name for name, has_it in found.items() if has_it)
