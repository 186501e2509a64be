"""A call that can reach a workspace, for as long as it or a job that it started may be changing files."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from wakeful_kernel.extensions.registry import Activity
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.workspace.edits import Author
from wakeful_kernel.workspace.nodes import OWNERS, is_within, parents_of

_JOB_NOTICE_S = 1  # a plugin's word that it is busy may come just after the call's result


class StoredWatch(Struct, frozen=True):
    """On disk before the tool runs, so that after a crash its changes are still its task's."""

    author: Author | None
    paths: list[str] | None  # what it says that it changes; None is anything
    may_be_exposed: bool = False
    workspace: str = OWNERS


@dataclass(eq=False)
class Watch:
    """Collects what one call has read, and what it has written in one workspace."""

    key: str
    author: Author | None
    paths: list[str] | None
    plugin: str = ""
    activity: Callable[[], Activity] = Activity
    frame: Frame | None = None  # while its call runs
    phase: Literal["calling", "ending", "stopping", "returned", "job", "crashed"] = "calling"
    is_outside: bool = False
    may_download: bool = False  # which counts where no result says whether it has
    can_reach_marks: bool = False  # in any of its workspaces
    read: set[str] = field(default_factory=set)  # marked files, as shown. All watches of a call share the set
    written: set[str] = field(default_factory=set)
    skills: set[str] = field(default_factory=set)  # that now wait for the owner
    noted: dict[str, float] | None = None  # when it changed each path, if its plugin tells
    has_left: asyncio.Event = field(default_factory=asyncio.Event)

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
        self.has_left.set()

    def names(self, path: str) -> bool:
        return any(is_within(path, each) or is_within(each, path) for each in self.paths or ())

    def must_wait_for(self, other: "Watch") -> bool:
        """Two calls that name one file take turns, or no look could tell their changes apart."""
        is_running = other.phase in ("calling", "ending") and other.frame is not self.frame
        return is_running and any(map(other.names, self.paths or ()))


def likeliest(watches: Iterable[Watch], path: str) -> Watch:
    """No system says which program wrote a file. Of the calls that overlap, it is the newest with the best claim."""

    def claim(watch: Watch) -> tuple[bool, float, bool, bool, bool, float]:
        called_at, noted = watch.author.called_at if watch.author else 0, watch.noted or {}
        noted_at = max(noted.get(each, 0) for each in (path, *parents_of(path)))
        is_open_ended = watch.paths is None
        may_be_silent = is_open_ended and watch.noted is None
        return watch.names(path), noted_at, may_be_silent, is_open_ended, path in watch.written, called_at

    return max(watches, key=claim)
