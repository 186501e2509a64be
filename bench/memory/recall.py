"""The share of a question's evidence among the first ten results of the search route.

Arguments: a JSON file, and embedders by name or absolute path. The file is a list of conversations, each with
`documents` as the documents route takes them, and `questions` with `text`, `evidence` (ids) and `category`.
"""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.support.model import ScriptedModel
from tests.support.wakeful import Wakeful


def share_found(evidence: Iterable[str], found: list[str]) -> float:
    return statistics.fmean(each in found[:10] for each in evidence)


def row_of(name: str, shares: list[tuple[int, float]]) -> str:
    """Of each question, its category and its share."""
    by_category = defaultdict(list)
    for category, share in sorted(shares):
        by_category[category].append(share)
    means = [statistics.fmean(each) for each in ([share for _, share in shares], *by_category.values())]
    return f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |"


def _measure(conversations: list[dict[str, Any]], embedder: str) -> list[tuple[int, float]]:
    shares = []
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, WAKEFUL_EMBEDDING_MODEL=embedder)) as wakeful,
    ):
        wakeful.start().remember({"text": "This waits for the embedder."})
        assert not (problem := wakeful.services()["memory"]["problem"]), problem
        for number, conversation in enumerate(conversations):
            user, documents = f"person{number}", conversation["documents"]
            for start in range(0, len(documents), 100):
                wakeful.remember(*documents[start : start + 100], user=user)
            for question in conversation["questions"]:
                found = wakeful.search(question["text"], user=user)
                shares.append((question["category"], share_found(question["evidence"], found)))
    return shares


if __name__ == "__main__":
    print("| Embedder | All | By category |")
    for name in sys.argv[2:]:
        print(row_of(name, _measure(json.loads(Path(sys.argv[1]).read_bytes()), name)), flush=True)
