"""Clients that keep a bounded load on the stack, and write down what they were told."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2

from tests.support.model import call

TALLY = """
import os, time
from wakeful_sdk import Plugin
plugin = Plugin("tally")

@plugin.tool(guests=True)
def tally(mark: str) -> str:
    with (plugin.data_dir / "marks").open("a") as file:
        print(mark, file=file, flush=True)
        os.fsync(file.fileno())
    time.sleep(0.2)
    return "tallied"
"""
FINAL = ("done", "stopped", "failed")
_PAUSE_S = 0.5


def content_of(id):
    return id.encode() * 1000


@dataclass
class History:
    accepted: list = field(default_factory=list)
    finals: dict = field(default_factory=dict)  # the first final message seen, by id
    vanished: set = field(default_factory=set)
    remembered: list = field(default_factory=list)
    media: dict = field(default_factory=dict)  # the references, by the id of a file that is kept
    forgotten: list = field(default_factory=list)

    def so_far(self):
        return History(*(each.copy() for each in vars(self).values()))


class Load:
    """Each client has one request open at a time, and sends it again until it is answered."""

    def __init__(self, wakeful, seed):
        self.history, self._wakeful, self._seed = History(), wakeful, seed
        self._is_over, self._numbers = threading.Event(), itertools.count()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(5)
        clients = [("ann", [0]), ("bo", [0]), ("cy", [0, 1, 2, 3])]
        self._clients = [self._pool.submit(self._talk, *each) for each in clients]
        self._clients += [self._pool.submit(self._write), self._pool.submit(self._upload_and_forget)]
        return self

    def __exit__(self, *_):
        self._is_over.set()
        for client in self._clients:
            client.result()
        self._pool.shutdown()

    def _talk(self, user, levels):
        chance = random.Random(f"{self._seed}{user}")
        while not self._is_over.wait(_PAUSE_S):
            id = f"chaos-{next(self._numbers)}"
            self._wakeful.model.on(id, call("tally", mark=id))
            body = {"id": id, "text": id, "user": user, "level": chance.choice(levels)}
            if self._insist("POST", "messages", body):
                self.history.accepted.append(id)
                self._follow(id)

    def _follow(self, id):
        while response := self._insist("GET", f"messages/{id}?wait=2"):
            if response.status_code == 404:
                return self.history.vanished.add(id)
            if response.json()["status"] in FINAL:
                return self.history.finals.update({id: response.json()})
        return None

    def _write(self):
        while not self._is_over.wait(2 * _PAUSE_S):
            id = f"note{next(self._numbers)}x"
            if self._insist(
                "POST", "memory/documents", {"user": "di", "documents": [{"id": id, "text": f"Code {id}."}]}
            ):
                self.history.remembered.append(id)

    def _upload_and_forget(self):
        """Every other file is forgotten again."""
        for is_kept in itertools.cycle([True, False]):
            id = f"file{next(self._numbers)}x"
            path = f"memory/media?user=di&id={id}&name={id}.bin"
            if self._is_over.wait(4 * _PAUSE_S) or not (stored := self._insist("POST", path, content=content_of(id))):
                return
            if is_kept:
                self.history.media[id] = stored.json()["reference"]
            elif self._insist("DELETE", f"memory/documents/{id}?user=di"):
                self.history.forgotten.append(id)

    def _insist(self, method, path, body=None, content=None):
        """None once the run is over."""
        while not self._is_over.is_set():
            with suppress(httpx2.TransportError):
                response = self._wakeful.http.request(method, f"/api/v1/{path}", json=body, content=content, timeout=15)
                if response.status_code != 503:
                    assert response.is_success or (response.status_code == 404 and method != "POST"), response.text
                    return response
            self._is_over.wait(_PAUSE_S)
        return None
