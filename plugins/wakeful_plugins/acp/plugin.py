"""The setting, and a tool for each agent that it names."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from wakeful_sdk import Plugin, Secret, ToolContext, ToolError, require_libraries

from .config import Agent, read_agents, tool_name

if TYPE_CHECKING:
    from .sessions import AgentSessions

_MARGIN_S = 30  # so that the plugin's own time-outs, which say more, come first

plugin = Plugin("acp")


class Settings(Struct):
    agents: Annotated[Secret, Meta(description="The agent_servers JSON, as in Zed's settings")]


agents = read_agents(plugin.settings(Settings).agents)
require_libraries("acp", install="wakeful[plugins]")


@cache
def _sessions() -> "AgentSessions":
    from .sessions import AgentSessions  # acp is too slow to import on Wakeful's start-up path

    return AgentSessions(plugin)


def _offer(name: str, agent: Agent) -> None:
    async def ask(message: str, context: ToolContext, new_session: bool = False) -> str:
        if not message.strip():
            raise ToolError("the message is empty; say what the agent is to do")
        return await _sessions().ask(name, agent, context.sender, message, new_session)

    description = (
        f"Ask the external AI agent {name} a question, or delegate a task such as coding to it, and get its answer. "
        "It works on the files of the workspace. It remembers what it was asked in this conversation, unless "
        f"new_session is true, and knows nothing else of it. {agent.description}"
    )
    plugin.tool(
        ask,
        name=tool_name(name),
        description=description.strip(),
        sensitive=True,
        untrusted=True,
        timeout_s=agent.start_timeout_s + agent.timeout_s + _MARGIN_S,
    )


for _name, _agent in agents.items():
    _offer(_name, _agent)
