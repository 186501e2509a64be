"""Generated text that a search finds about as hard as real talk."""

import itertools
import json
import random
from collections.abc import Iterator

from tests.support import prepare


def sentences(chance: random.Random) -> Iterator[str]:
    """Of 8 to 20 words, drawn by Zipf's law from the embedder's own vocabulary."""
    vocabulary = json.loads((prepare.EMBEDDER / "tokenizer.json").read_bytes())["model"]["vocab"]
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if word.isascii() and word.isalpha() and word[1:]]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(8, 20)))
