"""Takes known secrets out of text and plain data."""

from collections.abc import Callable
from typing import Any

from wakeful_common.masking import KnownSecrets


class Redactor:
    """Replaces a fixed list of secrets wherever they appear."""

    def __init__(self, secrets: list[str]) -> None:
        self.secrets = list(secrets)
        self.text = KnownSecrets(secrets).mask

    def data(self, value: Any) -> Any:
        return map_texts(value, self.text)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """At any depth, and in keys too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {map_texts(key, change): map_texts(item, change) for key, item in value.items()}
    return value
