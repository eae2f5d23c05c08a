"""What the name of a model in a request means: one of our engines, the showcase, or OpenAI's name for the default."""

from backend.config.profile import Role
from backend.engines.fleet import Fleet
from backend.gate.openai_names import is_openai_model


class ModelNames:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def is_showcase(self, model: str | None) -> bool:
        return model == "showcase" and model not in self._fleet.engines

    def is_openai(self, role: Role, model: str | None) -> bool:
        return model not in self._fleet.engines and is_openai_model(model, role)

    def ours(self, role: Role, model: str | None) -> tuple[str | None, list[str]]:
        """Returns the name to use, and a note if the default stands in for a model of OpenAI's."""
        if self.is_openai(role, model):
            return None, [f'"{model}" is a model of OpenAI\'s, so the default one is used.']
        return model, []

    def check_responder(self, model: str | None) -> None:
        if not (self.is_showcase(model) or self.is_openai("respond", model)):
            self._fleet.allowed("respond", model)

    def takes_tools(self, model: str) -> bool:
        """Whether it can call tools, as far as is known. An engine that is still loading may."""
        engines = () if self.is_showcase(model) else self._fleet.allowed("respond", model)
        return any(not engine.capabilities or engine.capabilities.takes_tools for engine in engines)
