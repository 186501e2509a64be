"""Finds tools by meaning, and by the words of their names, descriptions and parameters, with BM25."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from wakeful_common.terms import telling_terms, terms_of
from wakeful_kernel.tools.listing import listing
from wakeful_kernel.tools.meanings import ToolMeanings, spaced
from wakeful_sdk import ToolSpec, rarity_scores

_RESULT_LIMIT, _GUESS_LIMIT = 5, 3
_QUERY_LIMIT_CHARS = 500
_NAME_WEIGHT = 3
_K1, _B = 1.2, 0.5

# A tool's score is its cosine plus its share of the query's words. These were tuned with bench/tool_search.py.
_RELATED_COSINE = 0.25
_SHARE_OF_BEST_SCORE = 0.65  # each weak match would cost a schema in every later request
_SURE_SCORE, _SURE_SCORE_BY_WORDS = 0.45, 0.25

_PICK = "No sure match. For another tool, search again with a name or words from this list:"


async def answer(query: str, tools: Sequence[ToolSpec], meanings: ToolMeanings, limit_chars: int) -> str:
    """Schemas, best first. A query made of names alone gets exactly those. With no sure match, a list follows."""
    if not tools:
        return "There are no more tools."
    query, by_name = query[:_QUERY_LIMIT_CHARS], {tool.name: tool for tool in tools}
    names = query.replace(",", " ").split()
    if all(name in by_name for name in names):
        found, is_sure = [by_name[name] for name in dict.fromkeys(names)], bool(names)
    else:
        found, is_sure = _matches(query, tools, await meanings.closeness(query, tools))
    if is_sure:
        return _described(found, limit_chars)
    guesses = list(map(_schema, found[:_GUESS_LIMIT]))
    while sum(map(len, guesses)) > limit_chars // 2:
        guesses.pop()
    start = "\n".join([*guesses, _PICK, ""])
    return start + listing(tools, limit_chars - len(start))


def _matches(query: str, tools: Sequence[ToolSpec], cosines: list[float] | None) -> tuple[list[ToolSpec], bool]:
    """The best, and whether the first is a sure match."""
    shares = _shares(set(_terms(query)), [_counted(tool.name, _prose(tool)) for tool in tools])
    scored = [
        (share + max(cosine, 0), tool)
        for tool, share, cosine in zip(tools, shares, cosines or [0.0] * len(tools), strict=True)
        if share or cosine >= _RELATED_COSINE
    ]
    ranked = sorted(scored, key=lambda pair: -pair[0])[:_RESULT_LIMIT]
    best = ranked[0][0] if ranked else 0
    found = [tool for score, tool in ranked if score >= best * _SHARE_OF_BEST_SCORE]
    return found, best >= (_SURE_SCORE if cosines else _SURE_SCORE_BY_WORDS)


def _described(tools: Sequence[ToolSpec], limit_chars: int) -> str:
    """A schema a line. None is ever cut: those past the limit are only named."""
    lines: list[str] = []
    for place, line in enumerate(map(_schema, tools)):
        if (limit_chars := limit_chars - len(line)) < 0 and lines:
            lines.append(f"Also: {', '.join(each.name for each in tools[place:])}")
            break
        lines.append(line)
    return "\n".join(lines)


def _schema(tool: ToolSpec) -> str:
    return msgspec.json.encode(tool).decode()


def _shares(terms: set[str], documents: list[Counter[str]]) -> list[float]:
    """Each document's BM25 score, as a share of the highest that these terms could give."""
    lengths = [document.total() for document in documents]
    mean_length = sum(lengths) / len(lengths)

    def saturation(term: str, place: int) -> float:
        count = documents[place][term]
        return count / (count + _K1 * (1 - _B + _B * lengths[place] / mean_length))

    return rarity_scores(terms, documents, saturation)


def _prose(tool: ToolSpec) -> str:
    words = [tool.description]
    for name, schema in tool.parameters.get("properties", {}).items():
        words += [name, str(schema.get("description", "")) if isinstance(schema, dict) else ""]
    return " ".join(words)


@lru_cache(maxsize=2048)
def _counted(name: str, prose: str) -> Counter[str]:
    return Counter(_terms(name) * _NAME_WEIGHT + _terms(prose))


def _terms(text: str) -> list[str]:
    telling = telling_terms(words := spaced(text)) - {"tool"}
    return [term for term in terms_of(words) if term in telling]
