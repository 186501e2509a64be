"""Jobs on disk. Nothing is cached, since two processes share the file for a moment on each reload."""

import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec

from .jobs import Job


class Store:
    """Reads and writes the stored jobs."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "jobs.sqlite"

    def all(self) -> list[Job]:
        """Oldest first."""
        if not self._path.exists():  # a home that has only been started holds no files, and can be restored into
            return []
        return [msgspec.json.decode(job, type=Job) for (job,) in self._execute("SELECT job FROM jobs ORDER BY rowid")]

    def of(self, user: str) -> list[Job]:
        return [job for job in self.all() if job.mandate.sender.user == user]

    def add(self, job: Job) -> None:
        self._execute("INSERT INTO jobs VALUES (?, ?)", job.id, msgspec.json.encode(job))

    def update(self, job: Job) -> None:
        """A job that was cancelled meanwhile stays gone."""
        self._execute("UPDATE jobs SET job = ? WHERE id = ?", msgspec.json.encode(job), job.id)

    def has(self, job_id: str) -> bool:
        return bool(self._execute("SELECT id FROM jobs WHERE id = ?", job_id))

    def remove(self, job_id: str) -> None:
        self._execute("DELETE FROM jobs WHERE id = ?", job_id)

    def _execute(self, statement: str, *values: str | bytes) -> list[tuple[bytes]]:
        with closing(sqlite3.connect(self._path, isolation_level=None)) as database:
            database.execute("PRAGMA secure_delete = ON")  # or freed pages keep the text
            database.execute("CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, job BLOB NOT NULL)")
            return database.execute(statement, values).fetchall()
