"""The plugin's log, and the failure that quotes it."""

from pathlib import Path

_QUOTED_LINES = 30


class PluginFailure(Exception):  # noqa: N818 - it is a test's verdict on the plugin
    """The plugin did not load, offered something that Wakeful refuses, crashed or hung.

    Its text is the cause. The end of the plugin's log is attached as a note, which tracebacks show.
    """


class LogFile:
    """The plugin's output. It is a file, so that a line is there as soon as the answer that follows it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._final: str | None = None
        path.touch()

    def read(self) -> str:
        return self.path.read_text(encoding="utf-8", errors="replace") if self._final is None else self._final

    def note(self, text: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            print(text, file=file)

    def close(self) -> None:
        """It can still be read once its file has gone."""
        self._final = self.read()

    def failure(self, cause: str) -> PluginFailure:
        failure = PluginFailure(cause)
        if lines := self.read().splitlines()[-_QUOTED_LINES:]:
            failure.add_note("\n    ".join(["The plugin's log ends:", *lines]))
        return failure
