"""Which tasks each caller has. Their texts and replies are in Wakeful's journal, and never here."""

import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

_LIFETIME_S = 30 * 86_400  # as long as the journal knows a message


class Entry(NamedTuple):
    """`status` is the last that was seen, and `seen_at_ms` is when it was first seen."""

    caller: str
    id: str
    context_id: str
    input_id: str
    status: str
    seen_at_ms: int


def now_ms() -> int:
    return int(time.time() * 1000)


class TaskStore:
    """Each caller's tasks, in SQLite. Every query names the caller, which is what keeps callers apart."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS tasks ({", ".join(Entry._fields)}, PRIMARY KEY (caller, id));
            CREATE INDEX IF NOT EXISTS by_age ON tasks (seen_at_ms);
            CREATE INDEX IF NOT EXISTS by_status ON tasks (caller, status);
        """)

    def close(self) -> None:
        self._db.close()

    def put(self, entry: Entry) -> Entry:
        self._db.execute("DELETE FROM tasks WHERE seen_at_ms < ?", [now_ms() - 1000 * _LIFETIME_S])
        self._db.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?)", entry)
        return entry

    def delete(self, entry: Entry) -> None:
        self._db.execute("DELETE FROM tasks WHERE caller = ? AND id = ?", [entry.caller, entry.id])

    def erase(self, user: str) -> None:
        """Those of the caller whom Wakeful knows as that guest."""
        for (caller,) in self._db.execute("SELECT DISTINCT caller FROM tasks").fetchall():
            if f"a2a-{caller}".casefold() == user.casefold():
                self._db.execute("DELETE FROM tasks WHERE caller = ?", [caller])

    def get(self, caller: str, task_id: str) -> Entry | None:
        return next(iter(self._select(caller, "id = ?", task_id)), None)

    def open(self, caller: str) -> list[Entry]:
        return self._select(caller, "status IN ('queued', 'running', 'suspended')")

    def since(self, caller: str, at_ms: int) -> list[Entry]:
        """Newest first."""
        return self._select(caller, "seen_at_ms >= ? ORDER BY seen_at_ms DESC, id DESC", at_ms)

    def _select(self, caller: str, condition: str, *values: object) -> list[Entry]:
        rows = self._db.execute(f"SELECT * FROM tasks WHERE caller = ? AND {condition}", [caller, *values])
        return [Entry(*row) for row in rows]
