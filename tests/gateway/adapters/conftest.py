from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.gateway.adapters.chat import Chat
from tests.gateway.adapters.vendors import VENDORS


@pytest.fixture
async def serve(request):
    async with AsyncExitStack() as stack:
        yield lambda name: stack.enter_async_context(VENDORS[name](request.node.name).serving())


@pytest.fixture
async def connect(serve):
    async def connect(name, **options):
        return Chat(await serve(name), session, **options)

    async with aiohttp.ClientSession() as session:
        yield connect


@pytest.fixture(params=VENDORS)
def name(request):
    return request.param


@pytest.fixture
async def chat(connect, name):
    return await connect(name)
