"""The tool by which the model reads skills. It is there only while there are any."""

import asyncio
from typing import Any

from wakeful_common.errors import NotFoundError
from wakeful_kernel.extensions.registry import Registry, Tool
from wakeful_protocol.offers import SkillOffer, ToolOffer
from wakeful_protocol.wire import READ_SKILL, TextRequest
from wakeful_sdk import ToolContext

_OWNER = "_skills"
_PARAMETERS = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
_DESCRIPTION_LIMIT_CHARS = 1024


async def offer_skills(registry: Registry) -> None:
    async def read(arguments: dict[str, Any], context: ToolContext) -> str:
        if (skill := registry.find(SkillOffer, arguments["name"])) is None:
            raise NotFoundError(f"there is no skill named {arguments['name'][:70]!r}; skill_list may say why")
        return await skill.callee.call(READ_SKILL, TextRequest(skill.name), str, context)

    changed, listed = asyncio.Event(), ""
    registry.watch(changed.set)
    while True:
        skills = [each.offer for each in registry.all(SkillOffer)]
        if (listing := "".join(f"\n{s.name}: {s.description[:_DESCRIPTION_LIMIT_CHARS]}" for s in skills)) != listed:
            listed, description = listing, f"Read a skill's instructions before work that it covers.{listing}"
            offer = ToolOffer(
                name="skill_read", description=description, parameters=_PARAMETERS, read_only=True, title="Read a skill"
            )
            registry.replace(_OWNER, [Tool(_OWNER, offer, read)] if skills else [])
        changed.clear()
        await changed.wait()
