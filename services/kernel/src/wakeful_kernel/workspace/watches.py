"""A call that can reach the workspace, for as long as it or a job that it started may be changing files."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from wakeful_kernel.extensions.registry import Activity
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.workspace.edits import Author
from wakeful_kernel.workspace.nodes import is_within

_JOB_NOTICE_S = 1  # a plugin's word that it is busy may come just after the call's result


class StoredWatch(Struct, frozen=True):
    """On disk before the tool runs, so that after a crash its changes are still its task's."""

    author: Author | None
    paths: list[str] | None  # what it says that it changes; None is anything
    may_be_exposed: bool = False


@dataclass(eq=False)
class Watch:
    """Collects what one call has read and written."""

    key: str
    author: Author | None
    paths: list[str] | None
    plugin: str = ""
    activity: Callable[[], Activity] = Activity
    frame: Frame | None = None  # while its call runs
    phase: Literal["calling", "ending", "stopping", "returned", "job", "crashed"] = "calling"
    is_outside: bool = False
    may_download: bool = False  # which counts where no result says whether it has
    read: set[str] = field(default_factory=set)  # marked files
    written: set[str] = field(default_factory=set)
    skills: set[str] = field(default_factory=set)  # that now wait for the owner

    def __post_init__(self) -> None:
        self._jobs_before = self.activity().jobs_begun
        self._returned_at = 0.0

    @property
    def is_exposed(self) -> bool:
        is_unanswered = self.may_download and self.phase != "ending"
        return self.is_outside or is_unanswered or bool(self.read or (self.frame and self.frame.sources))

    @property
    def has_job(self) -> bool:
        return self.paths != [] and self.activity().jobs_begun > self._jobs_before

    @property
    def is_over(self) -> bool:
        """One more look at the workspace finds the last of its changes."""
        match self.phase:
            case "calling" | "ending":
                return False
            case "returned":
                return time.monotonic() > self._returned_at + _JOB_NOTICE_S
            case "stopping":
                return not self.activity().is_stopping
            case "job":
                return not self.activity().is_working
        return True

    def leave_call(self, phase: Literal["stopping", "returned"]) -> None:
        self.is_outside, self.frame = self.is_exposed, None
        self.phase, self._returned_at = phase, time.monotonic()

    def names(self, path: str) -> bool:
        return any(is_within(path, each) or is_within(each, path) for each in self.paths or ())


def likeliest(watches: Iterable[Watch], path: str) -> Watch:
    """No system says which program wrote a file. Of the calls that overlap, it is the newest with the best claim."""

    def claim(watch: Watch) -> tuple[bool, bool, bool, float]:
        called_at = watch.author.called_at if watch.author else 0
        return watch.names(path), watch.paths is None, path in watch.written, called_at

    return max(watches, key=claim)
