"""How often `tool_search` gives the right one of the bundled tools: by words alone, and with the default embedder.

It reports the held-out half of the queries. With the argument `tuning` it reports the other half, and each miss.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from bench.rig import ALL_PLUGINS
from bench.tool_search_queries import KINDS, QUERIES, Query
from tests.support import prepare
from tests.support.model import ScriptedModel
from tests.support.wakeful import Wakeful

_MORE_TOOLS = 300
_MANY = """
from itertools import product
things = "issue invoice order customer ticket page album device branch lead".split()
for server, verb, thing in product("abcde", "get list create update delete search".split(), things):
    words = f"{verb.title()} one {thing} in the account on server {server}, and give its id, fields and history."
    plugin.tool(name=f"{server}_{verb}_{thing}", description=words)(lambda: "")
"""


class _Result(NamedTuple):
    query: Query
    schemas: list[str]
    listed: list[str]

    @property
    def is_found(self) -> bool:
        return not self.query.tools.isdisjoint(self.schemas)


@contextmanager
def _running(embedder: str) -> Iterator[Wakeful]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, WAKEFUL_EMBEDDING_MODEL=embedder, **ALL_PLUGINS)) as wakeful,
    ):
        wakeful.start().remember({"text": "This waits for the embedder."})
        assert not (problem := wakeful.services()["memory"]["problem"]), problem
        yield wakeful


def _search(wakeful: Wakeful, query: Query) -> _Result:
    lines = wakeful.use("tool_search", query=query.text).splitlines()
    wakeful.ask("/new")
    schemas = [json.loads(line)["name"] for line in lines if line.startswith("{")]
    return _Result(query, schemas, [line.partition(":")[0] for line in lines if not line.startswith("{")])


def _row(name: str, results: list[_Result]) -> str:
    counts = (
        sum(each.schemas[0] in each.query.tools for each in results if each.schemas),
        sum(each.is_found for each in results),
        sum(each.is_found or not each.query.tools.isdisjoint(each.listed) for each in results),
        sum(bool(each.listed) for each in results),
        f"{statistics.fmean(len(each.schemas) for each in results):.1f}",
    )
    return f"| {name} | {len(results)} | {' | '.join(map(str, counts))} |"


def _timed_ms(wakeful: Wakeful, query: str) -> float:
    started = time.perf_counter()
    wakeful.use("tool_search", query=query)
    return (time.perf_counter() - started) * 1000


def _print_times(wakeful: Wakeful, name: str) -> None:
    first, *later = (_timed_ms(wakeful, "删除文件") for _ in range(10))
    print(f"A turn with one search, {name}: {first:,.0f} ms at first, then {statistics.median(later):,.0f} ms")


def main(is_tuning: bool) -> None:
    for name, embedder in (("Words alone", "none"), ("Words and meaning", str(prepare.MULTILINGUAL))):
        with _running(embedder) as wakeful:
            print(f"\n{name}")
            _print_times(wakeful, "bundled tools")
            results = [_search(wakeful, query) for query in QUERIES if query.is_held_out != is_tuning]
            assert len(wakeful.add_plugin("many", _MANY)["tools"]) == _MORE_TOOLS
            _print_times(wakeful, f"{_MORE_TOOLS} more tools")
        needs = [each for each in results if each.query.tools]
        print(
            "\n| Queries | Count | First | Found | Found or listed | Got the list | Mean schemas |",
            "|---" * 7 + "|",
            sep="\n",
        )
        for kind in KINDS:
            print(_row(kind, [each for each in needs if each.query.kind == kind]))
        print(_row("All", needs))
        print(_row("For no tool", [each for each in results if not each.query.tools]), flush=True)
        for each in needs if is_tuning and embedder != "none" else ():
            if not each.is_found:
                print(f"Missed: {each.query.text}: {each.schemas}{', and the list' * bool(each.listed)}")


if __name__ == "__main__":
    main(is_tuning=sys.argv[1:] == ["tuning"])
