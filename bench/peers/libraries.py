"""An agent library, in an environment of its own, driven by lines on stdin: `NAME MODEL_URL`.

turn CONVERSATION TEXT    run a whole turn, and print the seconds that it took
start TEXT                cancel the run that is under way, if any, and start another
stop                      cancel it
"""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import Any

_History = list[Any]
_Turn = Callable[[_History, str], Coroutine[Any, Any, tuple[str, _History]]]  # streamed, as Wakeful's are


async def echo(text: str) -> str:
    """Return the text."""
    return text


def _openai_agents(url: str) -> _Turn:
    agents, client = import_module("agents"), import_module("openai").AsyncOpenAI(base_url=url, api_key="none")
    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("scripted", client)
    agent = agents.Agent("peer", model=model, tools=[agents.function_tool(echo)])

    async def turn(history: _History, text: str) -> tuple[str, _History]:
        result = agents.Runner.run_streamed(agent, [*history, {"role": "user", "content": text}], max_turns=20)
        async for _ in result.stream_events():  # which cancels the run if it is cancelled itself
            pass
        return result.final_output, result.to_input_list()

    return turn


def _langgraph(url: str) -> _Turn:
    model = import_module("langchain_openai").ChatOpenAI(model="scripted", base_url=url, api_key="none", streaming=True)
    agent = import_module("langchain.agents").create_agent(model, [echo])

    async def turn(history: _History, text: str) -> tuple[str, _History]:
        state = await agent.ainvoke({"messages": [*history, {"role": "user", "content": text}]})
        return state["messages"][-1].content, state["messages"]

    return turn


def _pydantic_ai(url: str) -> _Turn:
    provider = import_module("pydantic_ai.providers.openai").OpenAIProvider(base_url=url, api_key="none")
    model = import_module("pydantic_ai.models.openai").OpenAIChatModel("scripted", provider=provider)
    agent = import_module("pydantic_ai").Agent(model, tools=[echo])

    async def turn(history: _History, text: str) -> tuple[str, _History]:
        async with agent.run_stream(text, message_history=history) as result:
            return await result.get_output(), result.all_messages()

    return turn


LIBRARIES = {"openai-agents": _openai_agents, "LangGraph": _langgraph, "pydantic-ai": _pydantic_ai}


async def _serve(turn: _Turn) -> None:
    conversations: dict[str, _History] = {}
    lines, under_way = asyncio.StreamReader(), None
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        verb, _, rest = line.decode().strip().partition(" ")
        if under_way:
            under_way.cancel()
        under_way = asyncio.create_task(turn([], rest)) if verb == "start" else None
        if verb == "turn":
            conversation, text = rest.split(" ", 1)
            started = time.perf_counter()
            reply, conversations[conversation] = await turn(conversations.get(conversation, []), text)
            assert reply == f"re: {text}", reply
            print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    asyncio.run(_serve(LIBRARIES[sys.argv[1]](sys.argv[2])))
