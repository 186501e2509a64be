"""A page of a transcript of 100,000 messages, through HTTP; and what else grows with its length."""

import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tests.support.model import ScriptedModel, call, say
from tests.support.wakeful import Wakeful
from wakeful_kernel.transcript.entry import Entry

_MESSAGES, _ROUNDS, _TARGET_MS = 100_000, 51, 20


def _key(number: int) -> str:
    return f"{number:016}"


def _multiply(store: Path) -> None:
    """Copies the entries that are there, since 100,000 real turns would take half an hour."""
    with closing(sqlite3.connect(store)) as database, database:
        rows = database.execute("SELECT value FROM rows WHERE name = 'transcript:owner'")
        real = [msgspec.json.decode(value, type=Entry) for (value,) in rows]
        for number in range(1, _MESSAGES + 1):
            entry = real[number % len(real)]
            value = msgspec.json.encode(replace(entry, whole=replace(entry.whole, key=_key(number))))
            database.execute("REPLACE INTO rows VALUES ('transcript:owner', ?, ?)", (_key(number), value))
        database.execute("REPLACE INTO rows VALUES ('meta', 'number', ?)", (b"%d" % _MESSAGES,))


def _median_ms(wakeful: Wakeful, path: str, rounds: int, method: str = "GET") -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        wakeful.http.request(method, f"/api/v1/{path}").raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        with closing(Wakeful(Path(folder), model).start()) as wakeful:
            reply = say("A reply of about the usual length. " * 15)
            wakeful.ask(model.on("What shall we cook tonight, with what is in the house?", reply))
            wakeful.ask(model.on("What did I say about the boiler?", call("memory_search", query="boiler"), reply))
            wakeful.remember({"id": "note", "text": "A note."})
        _multiply(wakeful.home / "store.sqlite")
        with closing(Wakeful(Path(folder), model).start()) as wakeful:
            pages = {
                "The newest 100": "history",
                "50 from the middle": f"history/earlier?before_key={_key(_MESSAGES // 2)}",
                "The oldest 50": f"history/earlier?before_key={_key(51)}",
            }
            for name, path in pages.items():
                print(f"{name}: {_median_ms(wakeful, path, _ROUNDS):.1f} ms (target: under {_TARGET_MS})")
            print(f"A search that finds nothing: {_median_ms(wakeful, 'history/search?q=walrus', 3):.0f} ms")
            print(f"Forgetting a note: {_median_ms(wakeful, 'memory/documents/note', 1, 'DELETE'):.0f} ms")
            print(f"Exporting all as Markdown: {_median_ms(wakeful, 'history/export', 1):.0f} ms")


if __name__ == "__main__":
    main()
