"""The setting, and a tool for each agent that it names."""

from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import Plugin, Secret, ToolContext, ToolError, Untrusted, require_libraries

from .config import Agent, read_agents, tool_name

_MARGIN_S = 30  # so that the plugin's own time-outs, which say more, come first

plugin = Plugin("acp")


class Settings(Struct):
    agents: Annotated[Secret, Meta(description="The agent_servers JSON, as in Zed's settings")]


agents = read_agents(plugin.settings(Settings).agents)
require_libraries("acp", install="wakeful[plugins]")


def _offer(name: str, agent: Agent) -> None:
    async def ask(message: str, context: ToolContext, new_session: bool = False) -> str:
        from . import sessions  # acp is too slow to import on Wakeful's start-up path

        if not context.sender.is_owner:
            raise ToolError(f"the agent {name} works in the owner's workspace, so a guest cannot use it")
        if not message.strip():
            raise ToolError("the message is empty; say what the agent is to do")
        return Untrusted(await sessions.ask(plugin, name, agent, context.sender, message, new_session))

    description = (
        f"Ask the external AI agent {name} a question, or delegate a task such as coding to it, and get its answer. "
        "It works on the files of the workspace. It remembers what it was asked in this conversation, unless "
        f"new_session is true, and knows nothing else of it. {agent.description}"
    )
    plugin.tool(
        ask,
        name=tool_name(name),
        description=description.strip(),
        title=f"Give the agent {name[:64]} a task",
        sensitive=True,
        untrusted=True,
        timeout_s=agent.start_timeout_s + agent.timeout_s + _MARGIN_S,
    )


for _name, _agent in agents.items():
    _offer(_name, _agent)
