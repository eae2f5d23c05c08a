"""Discovers a chat server's capabilities: those of its model family, capped by what the server reports."""

import re
from dataclasses import replace
from typing import Any

from backend.config.profile import EngineSpec
from backend.engines.client import EngineClient
from backend.engines.discovery.servers import ServerFacts, ask_server
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities
from backend.gate.families import FAMILIES, Family, unknown_responder
from backend.gate.identify import family_from_path, family_from_template

_FIRST_VLLM_WITH_UNEVEN_CLIPS = (0, 28)
_TOKEN_IN_A_TEMPLATE = re.compile(r"</?[a-z_]{1,30}>|\[/?[A-Z_]{3,30}\]")


async def discover_responder(
    spec: EngineSpec, client: EngineClient, family: Family | None, served: dict[str, Any], names: list[str]
) -> Capabilities:
    facts = await ask_server(client, served)
    client.chat_fields = facts.chat_fields
    family = family or _family(facts, names)
    is_old = (0, 1) < facts.vllm_version < _FIRST_VLLM_WITH_UNEVEN_CLIPS  # a build from source says 0.1
    takes_media = facts.max_pictures or facts.max_clips
    if family and not (takes_media and not spec.family and family.name == "text"):  # it may name only its text model
        capabilities = family.capabilities
    else:
        capabilities = _capabilities_of_unknown_model(bool(facts.max_pictures), bool(facts.max_clips) and not is_old)
    tokens = {*capabilities.placeholders, *facts.control_tokens, *_TOKEN_IN_A_TEMPLATE.findall(facts.template)}
    capabilities = replace(
        capabilities,
        max_pictures=capabilities.max_pictures
        if facts.max_pictures is None
        else min(facts.max_pictures, capabilities.max_pictures),
        max_clips=capabilities.max_clips if facts.max_clips is None else min(facts.max_clips, capabilities.max_clips),
        context_tokens=min(filter(None, [facts.context_tokens, spec.context]), default=capabilities.context_tokens),
        takes_tools=facts.takes_tools is not False,  # the warm-up verifies this
        takes_response_format=True,
        placeholders=tuple(sorted(token for token in tokens if token[:1] in ("<", "["))),
    )
    if is_old and capabilities.max_clips and FAMILIES[capabilities.family].dies_on_uneven_clips:
        raise SetupError(
            f"{client.name} runs on vLLM {'.'.join(map(str, facts.vllm_version))}, which dies when Gemma gets clips "
            "of mixed length: upgrade it to 0.28 or later."
        )
    return capabilities


def _family(facts: ServerFacts, names: list[str]) -> Family | None:
    """Identify the model family, trusting the chat template over file names.

    Ultravox is the exception: it has its backbone's template, so a family that takes audio wins if the server does.
    """
    named = [family for name in (*names, *facts.names) if (family := family_from_path(name, "respond"))]
    by_template = family_from_template(facts.template)
    candidates = [by_template, *named] if by_template else named
    hearing = [family for family in candidates if facts.max_clips and family.capabilities.max_clips]
    return next(iter(hearing or candidates), None)


def _capabilities_of_unknown_model(sees: bool, hears: bool) -> Capabilities:
    """Returns an unknown model's capabilities. They list every family's control tokens, so that all are escaped."""
    placeholders = tuple({token for family in FAMILIES.values() for token in family.capabilities.placeholders})
    return replace(unknown_responder(sees, hears).capabilities, placeholders=placeholders)
