"""What an import shows: a bar on a terminal, a line for each file elsewhere, and a sum at the end."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from wakeful_cli.memory.naming import counted
from wakeful_cli.screen import one_line, show

_LABEL_CHARS = 30


class ImportReport:
    """Counts and prints the progress of one import."""

    def __init__(self, file_count: int, skipped: int) -> None:
        self.memories = self.refusals = self.removed = 0
        self._files, self._skipped = 0, skipped
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bar = Progress(
            *columns,
            console=Console(soft_wrap=True),
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
            disable=not sys.stdout.isatty(),
        )
        self._task = self._bar.add_task("", total=file_count)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """The sum comes even if the import is cut short."""
        try:
            if not self._bar.disable:
                self._bar.start()
            yield
        finally:
            if not self._bar.disable:
                self._bar.stop()
            show(self._summary())

    def begin(self, path: Path, files_before: int) -> None:
        self._bar.update(self._task, description=one_line(path.name)[:_LABEL_CHARS], completed=files_before)

    def advance(self, memories: int, of: int) -> None:
        self.memories += memories
        self._bar.advance(self._task, memories / of)

    def imported(self, path: Path, memories: int, note: str = "") -> None:
        self._files += 1
        if self._bar.disable or note:
            show(f"{path}: {counted(memories, 'memory', 'memories')}" + f". {note}" * bool(note))

    def refuse(self, place: Path | str, cause: str) -> None:
        self.refusals += 1
        print(one_line(f"{place}: {cause}"), file=sys.stderr, flush=True)

    def _summary(self) -> str:
        sentences = [
            f"Imported {counted(self.memories, 'memory', 'memories')} from {counted(self._files, 'file')}.",
            self.removed and f"Removed {counted(self.removed, 'old passage')}.",
            self._skipped and f"Skipped {counted(self._skipped, 'file')} of other kinds.",
            self.refusals and f"Refused {self.refusals:,}.",
        ]
        return " ".join(str(each) for each in sentences if each)
