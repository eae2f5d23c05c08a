"""What the page's requests carry."""

from typing import Annotated

from fastapi import Header
from pydantic import StringConstraints

from backend.errors import NotFound

Token = Annotated[str, Header(alias="X-Visitor", min_length=1)]
PageId = Annotated[str, Header(alias="X-Page", max_length=64)]
Id = Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]


def check_conversation(name: str, known: list[str]) -> str:
    if name not in known:
        raise NotFound("The page has no such conversation. Reload it.")
    return name
