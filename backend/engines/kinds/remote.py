"""kind = "remote": servers that somebody else runs."""

import asyncio
import os
import re

from backend.engines.client import EngineClient
from backend.engines.kinds.base import Kind
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities
from backend.gate.identify import Metadata, read_metadata
from backend.hub.files import fetch, is_folder

_HUB_TIMEOUT_SECONDS = 10


class Remote(Kind):
    def clients(self) -> list[EngineClient]:
        variable = self.spec.api_key_env
        key = os.environ.get(variable or "")
        if variable and not key:
            named = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "it"  # never echo a key pasted here
            raise SetupError(
                f"api_key_env of {self.name} names the variable that holds its key, and {named} is not set."
            )
        return [EngineClient(self.name, url, key) for url in self.spec.urls]

    async def describe(self, client: EngineClient) -> Capabilities:
        self.metadata = self.metadata or await self._config()
        return await super().describe(client)

    async def _config(self) -> Metadata:
        """Fetch the model's config.json, or return {} if it is not needed or not available."""
        spec = self.spec
        is_described = spec.family and (spec.role != "speak" or spec.family == "openai-speech")
        if is_described or not (is_folder(spec.model) or re.fullmatch(r"[\w.-]+/[\w.-]+", spec.model)):
            return {}
        fetching = asyncio.to_thread(fetch, spec.model, ["config.json"], lambda *_: None, revision=spec.revision)
        try:
            folder = await asyncio.wait_for(fetching, _HUB_TIMEOUT_SECONDS)
        except (SetupError, TimeoutError):
            return {}
        return read_metadata(folder)
