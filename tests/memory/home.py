"""The real kernel and memory service in this process, on real stores and a simulated clock."""

import asyncio
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from tests.support.memory import fact
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.messages import (
    Listing,
    MessageQuery,
    ModelReply,
    Search,
    Submission,
    Throwaway,
    Usage,
)
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.assembly import assemble
from wakeful_memory.service import run_memory
from wakeful_memory.stores import Stores, open_memory_stores
from wakeful_sdk import ChatMessage, Document, Sender

SAID = "The spare key is under the heron, as it has been for years."
DAY_S = 86_400


async def eventually(look, is_right=bool):
    async with asyncio.timeout(30):
        while not is_right(seen := await look()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return seen


class Mortal:
    """A store whose caller can be stopped just before or after any call."""

    def __init__(self, home, name, store):
        self._home, self._name, self._store = home, name, store

    def __getattr__(self, method):
        real = getattr(self._store, method)

        async def call(*arguments, **options):
            await self._home.passing(f"before {self._name}.{method}", arguments)
            result = await real(*arguments, **options)
            await self._home.passing(f"after {self._name}.{method}", arguments)
            return result

        return real if method == "lease" else call


class Home:
    def __init__(self, settings):
        self.settings, self.now, self.requests = settings, 1_700_000_000.0, []
        self.sender = Sender(uuid.uuid4().hex)
        self.scope = messages.audience_of(self.sender)
        self.distil_reply = fact("spare key", "located in", "heron")

    @asynccontextmanager
    async def life(self, stop_at=None, mentioning=""):
        """Whoever first gets to `stop_at` stands there until `go_on`. If the life ends first, that is a crash."""
        self._stop_at, self._mentioning = stop_at, mentioning
        self.has_stopped, self._go_on = asyncio.Event(), asyncio.Event()
        self.bus, clock, vault = Bus(InProcessTransport()), lambda: self.now, Vault(lambda: "a key")
        async with AsyncExitStack() as running:
            enter = running.enter_async_context
            self.stores = await enter(open_memory_stores(self.settings))
            journal = Mortal(self, "journal", await enter(open_sqlite_store(self.settings.home)))
            await enter(self.bus.serve_stream(messages.COMPLETE, self._complete))
            mortals = Stores(*(Mortal(self, name, store) for name, store in self.stores._asdict().items()))
            await enter(run_memory(self.settings, self.bus, mortals, clock))
            await enter(
                assemble(
                    self.settings, self.bus, journal, vault, lambda _: nullcontext(), clock, lambda: uuid.uuid4().hex
                )
            )
            yield

    async def passing(self, point, arguments):
        if point == self._stop_at and self._mentioning in repr(arguments):
            self._stop_at = None
            self.has_stopped.set()
            await self._go_on.wait()

    def go_on(self):
        self._go_on.set()

    async def say(self, text, **fields):
        sent = await self.bus.call(
            messages.SUBMIT, Submission(id=uuid.uuid4().hex, text=text, sender=self.sender, **fields)
        )
        return await self.bus.call(messages.GET_MESSAGE, MessageQuery(sent.id, 9))

    async def store(self, *documents, media=(), **texts):
        documents = [*documents, *(Document(id=name, text=text) for name, text in texts.items())]
        await self.bus.call(messages.REMEMBER, messages.StoreRequest(self.scope, documents, list(media)), 60)

    async def correct(self, document_id, text):
        await self.bus.call(messages.CORRECT, messages.Correction(self.scope, document_id, text), 60)

    async def forget(self, *ids):
        await self.bus.call(messages.FORGET_MANY, messages.Addresses(self.scope, ids), 60)

    async def texts(self):
        """By id, oldest first."""
        page = await self.bus.call(messages.LIST_MEMORIES, Listing(self.scope, None, 1000))
        return {each.id: each.text for each in page.documents}

    async def search(self, query):
        return [each.text for each in await self.bus.call(messages.FIND_MEMORIES, Search([self.scope], query, 10))]

    async def problem(self, endpoint):
        return (await self.bus.call(endpoint, messages.Empty())).problem

    async def copies(self):
        page = await self.bus.call(messages.LIST_MEMORIES, Listing(self.scope, None, 100))
        return [each for each in page.documents if "heron" in each.text]

    async def assert_recalled_once(self):
        found = await self.bus.call(messages.FIND_MEMORIES, Search([self.scope], "spare key", 10))
        assert len([each for each in found if "heron" in each.text]) == len(await self.copies()) == 1
        await self.say("Where is the spare key?", throwaway=None if found[0].tier == "context" else Throwaway())
        assert repr([each for each in self.requests if each.role == "main"][-1]).count("heron") == 1

    @property
    def times_distilled(self):
        return sum(each.role == "distil" and "heron" in each.messages[0].text for each in self.requests)

    async def _complete(self, request, _):
        self.requests.append(request)
        text = self.distil_reply if request.role == "distil" else "Noted."
        return ModelReply(ChatMessage(role="assistant", text=text), Usage(), window_tokens=32_000)
