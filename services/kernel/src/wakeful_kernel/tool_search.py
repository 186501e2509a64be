"""Finds tools by the words of their names, descriptions and parameters, with BM25."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from wakeful_common.terms import telling_terms, terms_of
from wakeful_sdk import ToolSpec

RESULT_LIMIT = 5
_QUERY_LIMIT_CHARS = 500
_NAME_WEIGHT = 3
_SHARE_OF_BEST_SCORE = 0.5  # each weak match would cost a schema in every later request
_K1, _B = 1.2, 0.5

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def search(query: str, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Best first. A query made of names alone gets exactly those tools."""
    query, by_name = query[:_QUERY_LIMIT_CHARS], {tool.name: tool for tool in tools}
    names = query.replace(",", " ").split()
    if all(name in by_name for name in names):
        return [by_name[name] for name in dict.fromkeys(names)]
    scores = _scores(set(_terms(query)), [_counted(tool.name, _prose(tool)) for tool in tools])
    floor = max(scores, default=0) * _SHARE_OF_BEST_SCORE
    ranked = sorted(zip(scores, tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked[:RESULT_LIMIT] if score and score >= floor]


def described(tools: Sequence[ToolSpec], limit_chars: int) -> str:
    """A schema a line. None is ever cut: those past the limit are only named."""
    lines: list[str] = []
    for place, tool in enumerate(tools):
        line = msgspec.json.encode(tool).decode()
        if (limit_chars := limit_chars - len(line)) < 0 and lines:
            lines.append(f"Also: {', '.join(each.name for each in tools[place:])}")
            break
        lines.append(line)
    return "\n".join(lines)


def _scores(terms: set[str], documents: list[Counter[str]]) -> list[float]:
    lengths = [document.total() for document in documents]
    scores, mean_length = [0.0] * len(documents), sum(lengths) / (len(lengths) or 1)
    for term in sorted(terms):
        holders = [place for place, document in enumerate(documents) if term in document]
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for place in holders:
            count = documents[place][term]
            scores[place] += rarity * count / (count + _K1 * (1 - _B + _B * lengths[place] / mean_length))
    return scores


def _prose(tool: ToolSpec) -> str:
    words = [tool.description]
    for name, schema in tool.parameters.get("properties", {}).items():
        words += [name, str(schema.get("description", "")) if isinstance(schema, dict) else ""]
    return " ".join(words)


@lru_cache(maxsize=2048)
def _counted(name: str, prose: str) -> Counter[str]:
    return Counter(_terms(name) * _NAME_WEIGHT + _terms(prose))


def _terms(text: str) -> list[str]:
    telling = telling_terms(spaced := _HUMP.sub(" ", text)) - {"tool"}
    return [term for term in terms_of(spaced) if term in telling]
