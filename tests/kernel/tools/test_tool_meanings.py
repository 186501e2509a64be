"""What the kernel asks of the embedder, and the size of the list that stands in for it."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_kernel.conversation.memory_service import MemoryService
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.tools import meanings
from wakeful_kernel.tools.listing import listing
from wakeful_sdk import ToolSpec


def spec(name, description="Does a thing."):
    return ToolSpec(name=name, description=description, parameters={})


TOOLS = [spec(f"tool_{number}") for number in range(40)]


class Embedder:
    def __init__(self):
        self.name, self.texts, self.hangs_after = "first", [], 1000

    async def embed(self, texts):
        if len(self.texts) > self.hangs_after:
            await asyncio.Event().wait()
        self.texts += texts
        return messages.Embedded(self.name, [[1.0, 0.0]] * len(texts))


@pytest.fixture
async def served():
    bus, embedder = Bus(InProcessTransport()), Embedder()
    async with bus.serve(messages.EMBED, embedder.embed):
        yield meanings.ToolMeanings(MemoryService(bus, None).embed, Registry()), embedder


async def test_a_tool_is_embedded_again_only_if_it_or_the_embedder_changes(served):
    meanings, embedder = served
    assert await asyncio.gather(*(meanings.closeness(query, TOOLS) for query in "ab")) == [[1.0] * 40] * 2
    assert len(embedder.texts) == 42
    await meanings.closeness("c", [*TOOLS[1:], spec("tool_0", "Does more, e.g. this. It takes a path.")])
    assert embedder.texts[42:] == ["c", "tool 0: Does more, e.g. this."]
    embedder.name = "second"
    await meanings.closeness("d", TOOLS)
    assert len(embedder.texts) == 44 + 41


async def test_a_search_that_runs_out_of_time_leaves_its_work_to_the_next(served, monkeypatch):
    meanings, embedder = served
    embedder.hangs_after = 10
    with monkeypatch.context() as patch:
        patch.setattr("wakeful_kernel.tools.meanings._WAIT_S", 0.2)
        assert await meanings.closeness("a", TOOLS) is None
    embedder.hangs_after = 1000
    assert await meanings.closeness("b", TOOLS) == [1.0] * 40
    assert len(embedder.texts) == 42


@given(st.dictionaries(st.text("ab_", min_size=1, max_size=12), st.text(max_size=80)), st.integers(0, 600))
def test_the_list_never_passes_its_limit(descriptions, limit_chars):
    assert len(listing([spec(*each) for each in descriptions.items()], limit_chars)) <= limit_chars
