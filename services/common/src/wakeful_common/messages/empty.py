"""The body of a call that has nothing to say."""

from msgspec import Struct


class Empty(Struct):
    pass
