"""A relay that holds requests back and delivers them late, as TCP does across a cut in the network."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class SlowLink:
    """It holds what contains `holds`, even if the sender hangs up meanwhile."""

    def __init__(self, url, holds):
        self._target, self.holds = urlsplit(url), holds
        self._is_open, self._held, self._relays = asyncio.Event(), [], []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        login, at, _ = self._target.netloc.rpartition("@")
        self.url = self._target._replace(
            netloc=f"{login}{at}127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        ).geturl()
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await asyncio.gather(*self._relays)

    async def has_held(self, count):
        while len(self._held) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    async def deliver(self):
        """Returns once the server has answered each, or hung up."""
        assert self._held
        self._is_open.set()
        await asyncio.gather(*(answered.wait() for answered in self._held))

    def _accept(self, reader, writer):
        self._relays.append(asyncio.create_task(self._relay(reader, writer)))

    async def _relay(self, requests, to_client):
        answers, to_server = await asyncio.open_connection(self._target.hostname, self._target.port)
        answered = asyncio.Event()

        async def answer():
            while data := await answers.read(2**16):
                answered.set()
                to_client.write(data)
            answered.set()

        answering = asyncio.create_task(answer())
        with suppress(ConnectionError):
            while data := await requests.read(2**16):
                if self.holds in data:
                    answered.clear()
                    self._held.append(answered)
                    await self._is_open.wait()
                to_server.write(data)
        if answered in self._held:  # Neo4j drops what it has not begun when the sender hangs up
            await answered.wait()
        to_server.write_eof()
        await answering
        to_server.close()
        to_client.close()
