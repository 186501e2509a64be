"""Taking back a task's changes to the workspace, and the older versions of its files."""

from msgspec import Struct

from wakeful_common.bus import Endpoint
from wakeful_sdk import Sender


class UndoRequest(Struct):
    id: str  # the message's
    asker: Sender = Sender()  # a guest finds only their own
    force: bool = False  # also the files that were changed again since


class Undone(Struct):
    restored: list[str]
    conflicts: list[str]  # changed again since, so left as they are
    failed: list[str]  # left as they are, since a version was not kept or could not be written


class VersionQuery(Struct):
    path: str  # a file or a folder; empty for the whole workspace
    asker: Sender = Sender()


class Version(Struct):
    id: str
    path: str
    size_bytes: int
    replaced_at: float
    message_id: str | None  # of the task that replaced or deleted it
    outside: bool  # it holds outside text


class RestoreRequest(Struct):
    id: str  # the version's
    asker: Sender = Sender()


UNDO = Endpoint("kernel", "workspace.undo", UndoRequest, Undone)
LIST_VERSIONS = Endpoint("kernel", "workspace.versions", VersionQuery, list[Version])
RESTORE_VERSION = Endpoint("kernel", "workspace.restore", RestoreRequest, Version)
