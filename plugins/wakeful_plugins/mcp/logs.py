"""What the servers and the libraries write, on its way to the plugin's log."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from .config import Server

_READ_BYTES = 64 * 1024


def log_without_secrets(servers: list[Server]) -> None:
    class BriefFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            text = record.getMessage()
            for server in servers:
                text = server.masked(text)
            return text

    handler = logging.StreamHandler()
    handler.setFormatter(BriefFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)  # at INFO, each URL would be logged


@contextmanager
def lines_to(take: Callable[[str], None]) -> Iterator[TextIO]:
    """A file for a program's standard error."""
    loop, (reader, writer), rest = asyncio.get_running_loop(), os.pipe(), b""

    def read(is_last: bool = False) -> None:
        nonlocal rest
        with suppress(BlockingIOError):
            rest += os.read(reader, _READ_BYTES)
        lines = rest.split(b"\n")
        rest = b"" if is_last or len(lines[-1]) > _READ_BYTES else lines.pop()
        for line in filter(bytes.strip, lines):
            take(line.decode(errors="replace").rstrip())

    os.set_blocking(reader, False)
    loop.add_reader(reader, read)
    with os.fdopen(writer, "w") as file:
        try:
            yield file
        finally:
            loop.remove_reader(reader)
            read(is_last=True)
            os.close(reader)
