"""What a back end's `start` takes, and what its `poll` gives."""

from typing import Literal

from msgspec import Struct

Shape = Literal["landscape", "portrait"]


class Progress(Struct):
    state: Literal["running", "done", "failed"]
    error: str | None = None
