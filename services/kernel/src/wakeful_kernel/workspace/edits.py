"""The record of changes to the workspaces. What an edit replaced is an older version of its path."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.messages import FileChange
from wakeful_common.store import Change, Store
from wakeful_kernel.workspace.nodes import OWNERS, Node, is_same, parents_of, shown
from wakeful_sdk import Sender

TABLE = "workspace_edits"
EDIT_LIMIT = 200_000


class Author(Struct, frozen=True, omit_defaults=True):
    """A task, and when the call began that made the change."""

    message_id: str
    sender: Sender
    resident: str | None
    called_at: float
    topic: str | None = None


class Edit(Struct, frozen=True, omit_defaults=True, gc=False):
    id: int
    path: str
    before: Node | None
    after: Node | None
    at: float
    author: Author | None = None  # None is a person, or an undo
    is_undone: bool = False
    tried_at: float = 0  # when an undo last left it as it is
    workspace: str = OWNERS


class Edits:
    """Holds the edits, oldest first."""

    def __init__(self) -> None:
        self.all: dict[int, Edit] = {}
        self.by_task: dict[str, dict[int, Edit]] = {}
        self.by_workspace: dict[str, dict[int, Edit]] = defaultdict(dict)
        self._latest: dict[tuple[str, str], int] = {}  # by workspace and path
        self._last_id, self._is_loaded = 0, False
        self._unwritten: set[int] = set()

    async def load(self, store: Store) -> None:
        if self._is_loaded:
            return
        rows = await store.scan(TABLE)
        if not self._is_loaded:
            decode = msgspec.json.Decoder(Edit).decode
            for _, row in rows:
                self._append(decode(row))
            self._unwritten.clear()
            self._is_loaded = True

    def add(
        self, workspace: str, path: str, before: Node | None, after: Node | None, author: Author | None, now: float
    ) -> None:
        """A task's edits of one path become one, so its drafts cannot push out what was there before it."""
        last = self.all.get(self._latest.get((workspace, path), 0))
        is_own = last and last.author and author and last.author.message_id == author.message_id
        if last and is_own and not last.is_undone and is_same(last.after, before):
            self._drop(last)
            before = last.before
        if not is_same(before, after) and (author or (before and before.kind == "file")):
            self._append(Edit(self._last_id + 1, path, before, after, now, author, workspace=workspace))

    def amend(self, edit: Edit, *, is_undone: bool, tried_at: float) -> None:
        if edit.id in self.all:
            self._put(replace(edit, is_undone=is_undone, tried_at=tried_at))

    def disown(self, user: str) -> None:
        """What their tasks replaced stays an older version, with no author."""
        for edit in [each for each in self.all.values() if each.author and each.author.sender.user == user]:
            assert edit.author
            self.by_task.pop(edit.author.message_id, None)
            self._put(replace(edit, author=None))

    def expire(self, workspace: str, before: float) -> None:
        excess, doomed = len(self.by_workspace[workspace]) - EDIT_LIMIT, list[Edit]()
        for edit in self.by_workspace[workspace].values():
            if edit.at >= before and len(doomed) >= excess:
                break
            doomed.append(edit)
        for edit in doomed:
            self._drop(edit)

    def old_contents(self, workspace: str, present: set[str], limit_bytes: int) -> set[str]:
        """The newest that fit the limit, beside those that the workspace still holds."""
        wanted: set[str] = set()
        for edit in reversed(self.by_workspace[workspace].values()):
            node = edit.before
            if node and node.content not in present and node.content not in wanted and node.content[:1] != "~":
                if (limit_bytes := limit_bytes - node.size_bytes) < 0:
                    break
                wanted.add(node.content)
        return wanted

    def take_unwritten(self) -> list[Change]:
        ids, self._unwritten = self._unwritten, set()
        return [Change(TABLE, f"{id:016}", msgspec.json.encode(self.all[id]) if id in self.all else None) for id in ids]

    def _append(self, edit: Edit) -> None:
        self._latest[edit.workspace, edit.path] = self._last_id = edit.id
        self._put(edit)

    def _put(self, edit: Edit) -> None:
        self.all[edit.id] = self.by_workspace[edit.workspace][edit.id] = edit
        self._unwritten.add(edit.id)
        if edit.author:
            self.by_task.setdefault(edit.author.message_id, {})[edit.id] = edit

    def _drop(self, edit: Edit) -> None:
        del self.all[edit.id], self.by_workspace[edit.workspace][edit.id]
        self._unwritten.add(edit.id)
        if self._latest.get((edit.workspace, edit.path)) == edit.id:
            del self._latest[edit.workspace, edit.path]
        if edit.author:
            del (own := self.by_task[edit.author.message_id])[edit.id]
            if not own:
                del self.by_task[edit.author.message_id]


def by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    """In the order of the paths, so a folder comes before what is in it."""
    grouped: dict[str, list[Edit]] = {}
    for edit in edits:
        grouped.setdefault(edit.path, []).append(edit)
    return dict(sorted(grouped.items()))


def in_each_workspace(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    grouped: dict[str, list[Edit]] = {}
    for edit in edits:
        grouped.setdefault(edit.workspace, []).append(edit)
    return dict(sorted(grouped.items()))


def changes_in(edits: Iterable[Edit]) -> dict[str, FileChange]:
    """Of one workspace, by path, as people are shown them. A folder that comes or goes with its files is not listed."""
    grouped, changes = by_path(edits), {}
    parents = {parent for path in grouped for parent in parents_of(path)}
    for path, own in grouped.items():
        before, after = own[0].before, own[-1].after
        is_folder = all(node.kind == "folder" for node in (before, after) if node)
        kind: Literal["created", "modified", "deleted"] = "modified" if after else "deleted"
        kind = kind if before else "created"
        if not (is_folder and path in parents and kind != "modified"):
            changes[path] = FileChange(shown(path, own[0].workspace) + "/" * is_folder, kind)
    return changes
