"""A guest's flood does not fill memory with its recalls."""

from tests.support.processes import until

HELD_MEMORY = """
@plugin.backend("memory", "held")
class Held:
    async def search(self, scopes: list[str], query: str, limit: int) -> list[Recollection]:
        note(query)
        while query == "flood" and not (plugin.data_dir / "go").exists():
            await asyncio.sleep(0.01)
        return []

    async def store(self, scope: str, documents: list[Document]) -> None: ...
    async def read(self, scope: str, ids: list[str]) -> list[Recollection]: return []
    async def page(self, scope: str, after: str | None, limit: int) -> list[Recollection]: return []
    async def forget(self, scope: str, id: str) -> list[Document]: return []
    async def erase(self, scope: str) -> None: ...
"""


def test_the_owners_recall_comes_before_the_rest_of_a_flood(launch):
    wakeful = launch(WAKEFUL_RECALL_TIMEOUT_S=60)
    wakeful.add_granted("held", HELD_MEMORY, "backends")
    wakeful.api("PUT", "backends/memory", {"name": "held"})
    flood = [wakeful.send("flood", user="kid", level=3, topic=f"thread {number}") for number in range(10)]
    until(lambda: wakeful.notes("held").count("flood") >= 4, "the flood's recalls")
    assert wakeful.ask("mine")["status"] == "done"
    assert wakeful.notes("held")[-5:] == ["flood"] * 4 + ["mine"]
    assert wakeful.notes("held").count("flood") == 4
    wakeful.touch("held", "go")
    assert {wakeful.message(each)["status"] for each in flood} == {"done"}
