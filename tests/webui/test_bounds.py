"""Strangers and guests who take all that they can, while the owner is still served."""

import asyncio
import os
import re
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil
import pytest

from tests.support.processes import until
from tests.support.wakeful import TOKEN, unique
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import QueueFullError
from wakeful_common.messages import Attachment, audience_of
from wakeful_common.settings import Settings
from wakeful_kernel.conversation import request_media
from wakeful_sdk import Sender
from wakeful_webui import body, connections
from wakeful_webui.credentials import Credentials
from wakeful_webui.service import run_webui

MIB = 2**20


@pytest.fixture
def connect():
    def connect(port, data=b""):
        link = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
        link.sendall(data)
        return link

    with ExitStack() as stack:
        yield connect


def head(line, token=TOKEN, length=0):
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
    return f"{line} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


def status_on(link):
    return int(link.recv(4096).split()[1])


def until_closed(link):
    received = b""
    with suppress(ConnectionError):
        while chunk := link.recv(MIB):
            received += chunk
    return received


def new_guest(wakeful):
    return wakeful.api("POST", f"people/{unique('kid')}/sign-in")["token"]


def post(wakeful, path, token=TOKEN, **content):
    """On a new connection."""
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.post(f"{wakeful.url}/api/v1/{path}", headers=headers, timeout=90, trust_env=False, **content)


def assert_owner_is_served(wakeful):
    assert post(wakeful, "messages?wait=30", json={"text": "there?"}).json()["reply"] == "re: there?"
    assert post(wakeful, "attachments", content=os.urandom(MIB)).status_code == 200


def process_of(wakeful):
    return psutil.Process(wakeful.programs["webui"].process.pid)


@contextmanager
def descriptors(wakeful, count):
    before = (process := process_of(wakeful)).rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (count, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, before)


def spools_of(wakeful):
    found = []
    for descriptor in Path(f"/proc/{process_of(wakeful).pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if re.fullmatch(rf"{wakeful.home}/[^/]+ \(deleted\)", str(descriptor.readlink())):
                found.append(descriptor)
    return found


def test_idle_connections_make_way_under_a_limit_that_is_lowered_later(embedded, connect):
    stream = connect(embedded.port, head("GET /api/v1/events"))
    assert status_on(stream) == 200
    early = [connect(embedded.port) for _ in range(300)]
    assert_owner_is_served(embedded)
    with descriptors(embedded, 256):
        for _ in range(300):
            connect(embedded.port)
        assert_owner_is_served(embedded)
    assert until_closed(early[-1]) == b""
    marker = embedded.send("still listening?").encode()
    while marker not in (chunk := stream.recv(MIB)):
        assert chunk, "the owner's stream was closed"


def test_guests_waits_are_limited_and_cannot_use_up_the_connections(embedded, connect):
    guests = [new_guest(embedded) for _ in range(9)]
    with descriptors(embedded, 256):
        streams = [connect(embedded.port, head("GET /api/v1/events", guests[0])) for _ in range(10)]
        assert sorted(map(status_on, streams)) == [200] * 8 + [429] * 2
        refused = post(embedded, "messages?wait=5", guests[0], json={"text": "hello"})
        assert (refused.status_code, "8 event streams and waiting requests" in refused.text) == (429, True)
        assert post(embedded, "stop", guests[0]).status_code == 200
        for guest in guests[1:] * 8:
            assert status_on(connect(embedded.port, head("GET /api/v1/events", guest))) == 200
        assert_owner_is_served(embedded)
        for stream in streams:
            stream.close()
        until(lambda: post(embedded, "messages?wait=30", guests[0], json={"text": "hi"}).is_success, "a free place")


def test_unfinished_uploads_are_on_disk_unreadable_and_then_gone(embedded, connect):
    guests, words = [new_guest(embedded) for _ in range(2)], b"my private words"
    start = [head("POST /api/v1/attachments", guest, 50 * MIB) + words * 5000 for guest in guests]
    links = [connect(embedded.port, each) for each in start * 12]
    until(lambda: sum(each.stat().st_size > 0 for each in spools_of(embedded)) == 20, "two shares of the disk")
    assert not any(words in each.read_bytes() for each in spools_of(embedded))
    assert_owner_is_served(embedded)
    for link in links:
        link.close()
    until(lambda: not spools_of(embedded), "the leftovers to go")


def test_a_guests_unread_downloads_hold_up_only_their_own(embedded, connect):
    guest, data = new_guest(embedded), os.urandom(12 * MIB)
    digest = post(embedded, "memory/media", guest, content=data).json()["reference"][-17:-1]
    links = [connect(embedded.port, head(f"GET /api/v1/memory/media/{digest}", guest)) for _ in range(5)]
    until(lambda: len(select.select(links, [], [], 0)[0]) == 2, "two downloads")
    own = post(embedded, "memory/media", content=data[:MIB]).json()["reference"][-17:-1]
    assert embedded.http.get(f"/api/v1/memory/media/{own}").content == data[:MIB]
    assert len(select.select(links, [], [], 0)[0]) == 2


def test_an_endless_head_is_refused(embedded, connect):
    assert b"head is over the limit" in connect(embedded.port, b"GET / HTTP/1.1\r\nA: " + b"a" * 70_000).recv(4096)
    assert status_on(connect(embedded.port, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 300)) == 400


def test_of_pipelined_requests_only_the_first_is_answered(embedded, connect):
    answer = until_closed(connect(embedded.port, head("GET /healthz") * 50))
    assert (answer.count(b"HTTP/1.1 200"), b"connection: close" in answer) == (1, True)


def test_json_is_limited_by_its_values_and_not_by_commas_in_its_text(embedded):
    assert "250,000 JSON values" in post(embedded, "messages", json={"text": "x", "more": [{}] * 130_000}).text
    assert post(embedded, "stop", json={"id": '\\",{' * 130_000}).json()["error"]["message"].startswith("id: ")


async def test_guests_pictures_leave_room_for_the_owners(monkeypatch):
    monkeypatch.setattr(request_media, "LIMIT_BYTES", 4)
    held, picture = request_media.RequestMedia(), Attachment("digest", "image/png", None, b"1234")
    held.put(audience_of(Sender("ann")), "first", picture)
    with pytest.raises(QueueFullError):
        held.put(audience_of(Sender("ben")), "second", picture)
    held.put(audience_of(Sender()), "third", picture)
    assert held.find(audience_of(Sender()), "digest") == picture


async def test_a_client_that_stalls_is_cut_off(monkeypatch, tmp_path):
    monkeypatch.setattr(connections, "HEAD_LIMIT_S", 0.3)
    monkeypatch.setattr(body, "SILENCE_LIMIT_S", 0.3)
    listener, settings = (
        socket.create_server(("127.0.0.1", 0)),
        Settings.from_environment({"WAKEFUL_HOME": str(tmp_path)}),
    )

    async def answer_to(start, trickle=b""):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(start)
        answer = asyncio.create_task(reader.read(4096))
        while not (await asyncio.wait([answer], timeout=0.05))[0]:
            writer.write(trickle)
        writer.close()
        return b"" if isinstance(answer.exception(), ConnectionError) else answer.result()

    async with run_webui(settings, Bus(InProcessTransport()), Credentials(TOKEN), listener, ""), asyncio.timeout(30):
        assert await answer_to(b"") == await answer_to(b"GET /", trickle=b"a") == b""
        assert b" 408 " in await answer_to(head("POST /api/v1/sign-in", length=4000), trickle=b" ")
        assert b" 408 " in await answer_to(head("POST /api/v1/attachments", length=MIB) + bytes(MIB - 1))


@pytest.mark.slow
def test_finished_uploads_pass_through_memory_in_turn(launch):
    wakeful, data = launch(), os.urandom(45 * MIB)

    def peak_mib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_of(wakeful).pid}/status").read_text())[1]) >> 10

    before, paths = peak_mib(), ["attachments", "memory/media"] * 2
    with ThreadPoolExecutor(len(paths)) as pool:
        assert all(pool.map(lambda path: post(wakeful, path, content=data + os.urandom(8)).is_success, paths))
    assert peak_mib() - before < 450
