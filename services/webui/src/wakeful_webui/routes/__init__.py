"""The routes, by subject, and the field types that they share."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError
from wakeful_common.limits import NAME_LIMIT_CHARS, WAIT_LIMIT_S
from wakeful_common.messages import SLUG, SPELL_NAME
from wakeful_webui.body import PLUGINS_PREFIX, is_raw
from wakeful_webui.callers import OWNER, note_named, party_of


def _without_control_characters(name: str) -> str:
    if any(character < " " or character == "\x7f" for character in name):
        raise ValueError("Control characters are not allowed")
    return name


# A length constraint also makes pydantic refuse lone surrogates, which JSON can spell and UTF-8 cannot.
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(min_length=1, max_length=NAME_LIMIT_CHARS), AfterValidator(_without_control_characters)]
MessageId = Annotated[str, Field(min_length=1, max_length=2 * NAME_LIMIT_CHARS)]  # may begin with a channel's name
Slug = Annotated[str, Field(pattern=f"^{SLUG.pattern}$")]
Wait = Annotated[float, Query(ge=0, le=WAIT_LIMIT_S, description="The most seconds to wait")]


class Body(BaseModel):
    """Unknown fields are refused: a misspelt `user` would otherwise act as the owner."""

    model_config = ConfigDict(strict=True, extra="forbid")


async def refuse_misplaced_fields(request: Request) -> None:
    """For the same reason, a request that changes anything takes its fields only where its route looks for them."""
    route, path = request.scope["route"], request.scope["path"]
    if request.method == "GET" or path.startswith(PLUGINS_PREFIX):
        return
    known = {field.alias for each in (route.dependant, *route.dependant.dependencies) for field in each.query_params}
    if unknown := request.query_params.keys() - known:
        raise InvalidError(f"This route has no query parameter {min(unknown)[:50]!r}. Does it belong in the body?")
    if not (route.dependant.body_params or is_raw(path)) and (await request.body()).strip() not in (b"", b"{}"):
        raise InvalidError("This route takes no body. Do its fields belong in the query?")


def name_speller(bus: Bus) -> Callable[[Request], Awaitable[None]]:
    """Runs before every route, so that `user` means the same guest in any letter case, in a query or a body."""
    names = TypeAdapter[str](Name)

    async def spell(request: Request) -> None:
        if party_of(request.scope) != OWNER or request.scope["path"].startswith(PLUGINS_PREFIX):
            return
        user = request.query_params.get("user")
        with suppress(ValueError, AttributeError):  # the route refuses such a body or name
            if request.scope["route"].dependant.body_params and await request.body():
                user = (await request.json()).get("user", user)
            if user is not None:
                note_named(request, (await bus.call(SPELL_NAME, names.validate_python(user))).user)

    return spell
