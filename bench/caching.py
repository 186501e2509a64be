"""How much of a 30-turn conversation's input is read from the vendor's prompt cache, by OpenAI's rules and Anthropic's.

Wakeful runs with all bundled plugins against the strict stand-ins of the tests. Every request counts, and every reply
has reasoning. Tokens are estimated, and no cache entry expires.
"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from bench.caching_turns import FILE_WORDS, TURNS, Turn, prose
from bench.rig import ALL_PLUGINS
from tests.gateway.adapters.vendors.anthropic import Anthropic, blocks_of
from tests.gateway.adapters.vendors.responses import Responses, parts_of
from tests.gateway.adapters.vendors.server import KEY, Say
from tests.support.processes import until
from tests.support.wakeful import Wakeful
from wakeful_common.tokens import estimate_tokens

TARGET_SHARE = 0.85
_LEAST_CACHED_TOKENS = 1024
_WINDOW_TOKENS = 1_000_000  # as the vendors' current models have
_THOUGHT_WORDS = 80
_ANTHROPIC_LOOK_BACK_BLOCKS = 20
_OPENAI_EXPLICIT_WRITES, _OPENAI_BREAKPOINTS_READ = 3, 80

_Json = dict[str, Any]


class _Prefix(NamedTuple):
    """A request up to the end of one of its blocks."""

    digest: bytes
    tokens: int
    is_marked: bool


def _prefixes(blocks: list[_Json], marker: str) -> list[_Prefix]:
    texts = [json.dumps({key: each[key] for key in each if key != marker}, ensure_ascii=False) for each in blocks]
    digests = accumulate(texts, lambda digest, text: hashlib.sha256(digest + text.encode()).digest(), initial=b"")
    sizes = accumulate(map(estimate_tokens, texts))
    return list(map(_Prefix, list(digests)[1:], sizes, (marker in each for each in blocks)))


def _use_cache(cache: set[bytes], read: list[_Prefix], written: list[_Prefix]) -> int:
    tokens = max((each.tokens for each in read if each.digest in cache), default=0)
    cache.update(each.digest for each in written if each.tokens >= _LEAST_CACHED_TOKENS)
    return tokens


def anthropic_counts(bodies: list[_Json]) -> Iterator[tuple[int, int]]:
    """Cached and all tokens. An entry is written at each marker, and looked for at the 20 blocks up to each."""
    cache: set[bytes] = set()
    for body in bodies:
        said = [{"role": turn["role"]} | block for turn in body["messages"] for block in blocks_of(turn["content"])]
        prefixes = _prefixes([*body.get("tools", []), *body.get("system", []), *said], "cache_control")
        ends = [end for end, each in enumerate(prefixes, 1) if each.is_marked]
        read = [each for end in ends for each in prefixes[:end][-_ANTHROPIC_LOOK_BACK_BLOCKS:]]
        yield _use_cache(cache, read, [prefixes[end - 1] for end in ends]), prefixes[-1].tokens


def openai_counts(bodies: list[_Json]) -> Iterator[tuple[int, int]]:
    """Likewise, from GPT-5.6 on. An entry is written at the request's end and at its last three markers.

    One is looked for only at the last 80 breakpoints, which are the markers and the ends of earlier requests.
    """
    cache: set[bytes] = set()
    request_ends: set[bytes] = set()
    for body in bodies:
        said = [
            {key: item[key] for key in item if key not in ("content", "output")} | part
            for item in body["input"]
            for part in parts_of(item) or [{}]
        ]
        prefixes = _prefixes([*body.get("tools", []), *said], "prompt_cache_breakpoint")
        request_ends.add(prefixes[-1].digest)
        read = [each for each in prefixes if each.is_marked or each.digest in request_ends][-_OPENAI_BREAKPOINTS_READ:]
        written = [*[each for each in prefixes if each.is_marked][-_OPENAI_EXPLICIT_WRITES:], prefixes[-1]]
        yield _use_cache(cache, read, written), prefixes[-1].tokens


def _replies(turn: Turn, declared: Callable[[], _Json], found: set[str]) -> Iterator[Say]:
    """It searches for a tool that is not declared, unless it has found it before."""
    for number, (tool, arguments) in enumerate(turn.rounds):
        thought = prose(_THOUGHT_WORDS, f"{turn.text} {number}")
        if tool not in declared() and tool not in found:
            found.add(tool)
            yield Say(calls=[("tool_search", {"query": tool})], thought=thought)
        call = (tool, arguments) if tool in declared() else ("tool_call", {"name": tool, "arguments": arguments})
        yield Say(calls=[call], thought=thought)
    yield Say(prose(turn.reply_words, turn.text), thought=prose(_THOUGHT_WORDS, turn.text))


def _converse(vendor: Any, **settings: str) -> None:
    replies: Iterator[Say] = iter(())
    found: set[str] = set()
    vendor.cuts, vendor.listed_window = 0, _WINDOW_TOKENS
    vendor.next_step = lambda heard: next(replies) if heard.tools else Say("[]")  # memory's requests have no tools
    with tempfile.TemporaryDirectory() as folder, vendor.serving_in_thread():
        prefix = vendor.name.upper()
        settings |= {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": vendor.url, **ALL_PLUGINS}
        with closing(Wakeful(Path(folder), vendor, WAKEFUL_MODEL=f"{vendor.name}/{vendor.model}", **settings)) as app:
            for name, words in FILE_WORDS.items():
                (path := app.workspace / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(prose(words, name).replace(" and ", ".\n"))
            app.start()
            until(lambda: all(each["state"] != "starting" for each in app.plugins().values()), "the plugins")
            for turn in TURNS:
                replies = _replies(turn, lambda: vendor.heard[-1].tools, found)
                assert (message := app.ask(turn.text))["status"] == "done", message
    results = [entry[2] for heard in vendor.heard for entry in heard.conversation if entry[0] == "result"]
    assert not (errors := {each for each in results if each.startswith("Error")}), errors


class _OpenAI(Responses):  # type: ignore[misc]  # the test support is untyped
    def card(self, name: str) -> _Json:
        """The window of a model at OpenAI's own address is known from a table, which a loopback address is spared."""
        return {"id": name, "context_length": _WINDOW_TOKENS}


def main() -> None:
    print(
        "| Rules | Requests | Refused or repeated | Input tokens | From the cache | Share |\n|---|---|---|---|---|---|"
    )
    is_met = True
    for name, vendor, counts in [("OpenAI", _OpenAI(), openai_counts), ("Anthropic", Anthropic(), anthropic_counts)]:
        _converse(vendor, WAKEFUL_OPENAI_API="responses")
        bodies = [heard.body for heard in vendor.heard]
        cached, tokens = map(sum, zip(*counts(bodies), strict=True))
        wasted = len(vendor.refused) + len(bodies) - len(set(map(json.dumps, bodies)))
        print(f"| {name} | {len(bodies)} | {wasted} | {tokens:,} | {cached:,} | {cached / tokens:.1%} |", flush=True)
        is_met &= cached / tokens >= TARGET_SHARE and not wasted
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
