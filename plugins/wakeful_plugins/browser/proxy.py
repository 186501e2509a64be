"""Chromium's only way out. It speaks SOCKS 5, so HTTP, TLS and WebSockets are all just connections to check."""

import asyncio
import ipaddress
from asyncio import StreamReader, StreamWriter
from collections import deque
from contextlib import closing, suppress

from wakeful_sdk import AddressGuard, ToolError

_VERSION, _CONNECT, _NAME = 5, 1, 3
_ADDRESS_BYTES = {1: 4, 4: 16}
_NO_AUTHENTICATION = b"\x05\x00"
_GRANTED, _REFUSED = (bytes([_VERSION, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))
_SETUP_S, _ATTEMPT_S = 15, 5
_CONNECTION_LIMIT = 100
_PORTAL_CHECK = "connectivitycheck.gstatic.com"  # Chromium asks it after a TLS error, and no flag stops that


class Proxy:
    """A local SOCKS server that checks where each connection goes.

    With no guard it refuses everything. `failures` has the host, port and reason of the latest that failed.
    """

    def __init__(self, guard: AddressGuard | None) -> None:
        self._guard = guard
        self._clients: set[asyncio.Task[None]] = set()
        self.failures: deque[tuple[str, int, str]] = deque(maxlen=50)

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        self._server.close()
        for client in self._clients:
            client.cancel()

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        if len(self._clients) >= _CONNECTION_LIMIT:
            writer.close()
            return
        client = asyncio.create_task(self._serve(reader, writer))
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError):
            async with asyncio.timeout(_SETUP_S):
                host, port = await _destination(reader, writer)
            if host == _PORTAL_CHECK:
                writer.write(_REFUSED)
                return
            try:
                far_reader, far_writer = await self._connect(host, port)
            except ToolError as error:
                self.failures.append((host, port, str(error)))
                writer.write(_REFUSED)
                return
            with closing(far_writer):
                writer.write(_GRANTED)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _connect(self, host: str, port: int) -> tuple[StreamReader, StreamWriter]:
        if not self._guard:
            raise ToolError("no page asked for it")
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETUP_S):
                for address in await self._guard.resolve(host, port):
                    with suppress(OSError):
                        async with asyncio.timeout(_ATTEMPT_S):
                            return await asyncio.open_connection(address, port)
        raise ToolError(f"{host[:100]} does not answer on port {port}")


async def _destination(reader: StreamReader, writer: StreamWriter) -> tuple[str, int]:
    version, method_count = await reader.readexactly(2)
    if version != _VERSION:
        raise ValueError("not SOCKS 5")
    await reader.readexactly(method_count)
    writer.write(_NO_AUTHENTICATION)
    _, command, _, kind = await reader.readexactly(4)
    if command != _CONNECT or kind not in (_NAME, *_ADDRESS_BYTES):
        raise ValueError("not a TCP connection")
    if kind == _NAME:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode("ascii")
    else:
        host = str(ipaddress.ip_address(await reader.readexactly(_ADDRESS_BYTES[kind])))
    return host, int.from_bytes(await reader.readexactly(2))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    """Closing the writer ends the other direction too. Chromium never half-closes."""
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
