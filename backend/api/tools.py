"""Tools as Chat Completions and Realtime describe them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from backend.errors import BadInput
from backend.gate.requests import Tools
from backend.gate.tools import check_json

MOST_TOOLS = 128
FunctionName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")]
CallId = Annotated[str, Field(min_length=1, max_length=128)]


def _flattened(value: Any) -> Any:
    """Chat Completions nests under "function" what Realtime has beside the type."""
    return value | value["function"] if isinstance(value, dict) and isinstance(value.get("function"), dict) else value


class Function(BaseModel):
    type: Literal["function"] = "function"
    name: FunctionName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_function(cls, tool: Any) -> Any:
        if isinstance(tool, dict) and tool.get("type", "function") != "function":
            raise BadInput(
                f'Tools of the type "{str(tool["type"])[:40]}" are not supported. Offer only functions.',
                param="tools",
                code="unsupported_parameter",
            )
        check_json(tool, "tools")
        return _flattened(tool)


class Call(BaseModel):
    id: CallId
    name: FunctionName
    arguments: str = ""

    _flatten = model_validator(mode="before")(_flattened)


ToolChoice = Literal["auto", "none", "required"] | Annotated[Function, BeforeValidator(_flattened)]


def offered(functions: Sequence[Function], choice: ToolChoice | None, in_parallel: bool | None) -> Tools:
    """Returns the tools to offer. A named choice becomes the only, required one: not every server takes a name."""
    if isinstance(choice, Function):
        functions = [function for function in functions if function.name == choice.name]
    is_required = choice not in (None, "auto", "none")
    if is_required and not functions:
        raise BadInput('"tool_choice" asks for a tool that "tools" lacks. Add it there.', param="tool_choice")
    empty = {"description": "", "parameters": {"type": "object", "properties": {}}}  # templates expect both
    described = [empty | each.model_dump(exclude={"type"}, exclude_none=True) for each in functions if choice != "none"]
    check_json(described, "tools")
    return Tools(tuple(described), is_required, in_parallel)
