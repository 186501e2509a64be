"""The SDK's rules raise Python's own errors. Here they become those that cross the bus."""

from collections.abc import Iterator
from contextlib import contextmanager

from wakeful_common.errors import ForbiddenError, InvalidError


@contextmanager
def as_refusal() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise ForbiddenError(str(error)) from None
    except ValueError as error:
        raise InvalidError(str(error)) from None
