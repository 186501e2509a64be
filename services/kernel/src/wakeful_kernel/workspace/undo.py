"""Takes back a task's changes, and restores older versions. Whatever either replaces becomes a version itself."""

import errno
import itertools
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from msgspec.structs import replace

from wakeful_common.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, UnavailableError
from wakeful_common.messages import (
    HistoryEntry,
    MessageState,
    RestoreRequest,
    Undone,
    UndoRequest,
    Version,
    VersionQuery,
    audience_of,
)
from wakeful_common.tasks import in_daemon_thread
from wakeful_kernel.state.frame import Input
from wakeful_kernel.workspace.edits import Author, Edit, by_path, changes_in
from wakeful_kernel.workspace.nodes import Node, is_same, is_within, parents_of, shown
from wakeful_kernel.workspace.tracker import Tracker
from wakeful_kernel.workspace.wording import report_of
from wakeful_sdk import Sender

_log = logging.getLogger(__name__)

VERSION_LIMIT = 200
NOTHING = "There is nothing to undo: no task of this conversation has changes to files left."


@dataclass(frozen=True)
class Undo:
    """Answers `/undo` and the routes for undoing and for versions. A guest reaches only their own tasks' edits."""

    tracker: Tracker
    is_open: Callable[[str], bool]  # whether the task of that message is

    async def command(self, argument: str, item: Input) -> str:
        if argument.lower() not in ("", "force"):
            raise InvalidError("Nothing was undone. Send /undo by itself, or /undo force.")
        return await self.tracker.alone(partial(self._undo_last, item, bool(argument)))

    async def undo(self, request: UndoRequest) -> Undone:
        async def work() -> Undone:
            await self.tracker.load_edits()
            if request.id in self.tracker.edits.by_task:
                await self.tracker.look()
            return await self._undo(request)

        return await self.tracker.alone(work)

    async def with_changes(self, entries: list[HistoryEntry]) -> list[HistoryEntry]:
        await self.tracker.load_edits()
        tasks, changes_of = self.tracker.edits.by_task, self.tracker.changes_of
        return [
            replace(each, changes=changes_of(each.id), undone=all(edit.is_undone for edit in own.values()))
            if (own := tasks.get(each.id))
            else each
            for each in entries
        ]

    async def up_to_date(self, state: MessageState) -> MessageState:
        """A job may have changed more since its task ended."""
        with suppress(UnavailableError):
            await self.tracker.load_edits()
        changes = self.tracker.changes_of(state.id) if state.is_final else []
        return replace(state, changes=changes) if changes else state

    async def versions(self, query: VersionQuery) -> list[Version]:
        await self.tracker.alone(self.tracker.look)
        folders = [shown(each) for each in self.tracker.disk.paths_meant_by(query.path)]
        edits = (edit for edit in reversed(self.tracker.edits.all.values()) if self._is_version(edit, query.asker))
        found = (edit for edit in edits if any(is_within(shown(edit.path), each) for each in folders))
        return list(map(_as_version, itertools.islice(found, VERSION_LIMIT)))

    async def restore(self, request: RestoreRequest, author: Author | None = None) -> Version:
        return await self.tracker.alone(partial(self._restore, request, author))

    async def _undo_last(self, item: Input, is_forced: bool) -> str:
        await self.tracker.load_edits()
        if self.tracker.edits.by_task:
            await self.tracker.look()
        # A plain /undo passes over a task that it has tried, and a forced one goes back to that.
        candidates = [
            (max(edit.author.called_at, edit.tried_at), edit.id, edit.author.message_id)
            for edit in self.tracker.edits.all.values()
            if edit.author
            and (audience_of(edit.author.sender), edit.author.resident) == (audience_of(item.sender), item.resident)
            and _is_open_to(edit, item.sender)
            and not edit.is_undone
            and (is_forced or not edit.tried_at)
        ]
        if not candidates:
            return NOTHING
        return report_of(
            await self._undo(UndoRequest(max(candidates)[2], item.sender, is_forced)), item.sender.is_owner
        )

    async def _undo(self, request: UndoRequest) -> Undone:
        tracker = self.tracker
        own = tracker.edits.by_task.get(request.id, {}).values()
        if not (edits := [edit for edit in own if not edit.is_undone and _is_open_to(edit, request.asker)]):
            raise NotFoundError("That message has no changes to files left to undo.")
        if self.is_open(request.id):
            raise ConflictError("Nothing was undone, because that task has not ended. Wait for it, or stop it first.")
        if request.force and not request.asker.is_owner:
            raise ForbiddenError("Only the owner can undo over a later edit.")
        wanted, conflicts = self._plan(edits, request.force)
        async with tracker.restoring(None) as restored:
            errors = await in_daemon_thread(partial(self._put_back, wanted))
            restored.update({path: node for path, node in wanted.items() if path not in errors})
        # A folder that has other files in it now simply stays.
        conflicts |= {path for path, error in errors.items() if error.errno == errno.ENOTEMPTY and wanted[path]}
        failed = {path for path, error in errors.items() if error.errno != errno.ENOTEMPTY}
        left = conflicts | failed
        left |= {parent for path in left for parent in parents_of(path) if parent in errors}
        for edit in edits:
            tracker.edits.amend(edit, is_undone=edit.path not in left, tried_at=tracker.steady())
        await tracker.save()
        names = {path: change.path for path, change in changes_in(edits).items()}
        return Undone(
            [name for path, name in names.items() if path in restored],
            *([names.get(path) or shown(path) for path in sorted(paths)] for paths in (conflicts, failed)),
        )

    def _plan(self, edits: list[Edit], is_forced: bool) -> tuple[dict[str, Node | None], set[str]]:
        """What each path is to hold, and the paths that someone else has changed since, or between the task's calls."""
        wanted, conflicts = {}, set()
        for path, own in by_path(edits).items():
            if is_same(present := self.tracker.index.nodes.get(path), own[0].before):
                continue
            found = [*(edit.before for edit in own[1:]), present]
            if is_forced or all(is_same(edit.after, node) for edit, node in zip(own, found, strict=True)):
                wanted[path] = own[0].before
            else:
                conflicts.add(path)
        return wanted, conflicts

    async def _restore(self, request: RestoreRequest, author: Author | None) -> Version:
        tracker = self.tracker
        await tracker.look()
        edit = tracker.edits.all.get(int(request.id) if request.id.isdecimal() and len(request.id) < 20 else 0)
        if edit is None or not self._is_version(edit, request.asker):
            raise NotFoundError(f"There is no version {request.id[:70]!r}. It may have been too old to keep.")
        if not (request.asker.is_owner or is_same(tracker.index.nodes.get(edit.path), edit.after)):
            raise ForbiddenError("That file has been changed again since, so only the owner can restore it.")
        async with tracker.restoring(author) as restored:
            if not (errors := await in_daemon_thread(partial(self._put_back, {edit.path: edit.before}))):
                restored[edit.path] = edit.before
        if errors:
            raise ConflictError(f"{shown(edit.path)} was not restored. {errors[edit.path].strerror}.")
        return _as_version(edit)

    def _put_back(self, wanted: dict[str, Node | None]) -> dict[str, OSError]:
        """Blocks. Closed folders are opened first, then all is taken away from the inside out, and then put back."""
        index, disk, errors = self.tracker.index, self.tracker.disk, {}
        paths = sorted(wanted)
        modes = [path for path in paths if all(_is_folder(node) for node in (wanted[path], index.nodes.get(path)))]
        removals = [path for path in reversed(paths) if wanted[path] is None]
        for path in dict.fromkeys([*modes, *removals, *paths]):
            present, node = index.nodes.get(path), wanted[path]
            try:
                if not (index.is_kept(present) and index.is_kept(node)):
                    raise OSError(errno.EFBIG, "No copy could be kept of what is there, or of what was")
                if node:
                    disk.put(path, present, node, self._fill)
                elif present:
                    disk.remove(path, present)
            except OSError as error:
                errors[path] = error
                if error.errno != errno.ENOTEMPTY:
                    _log.warning("%r could not be put back: %s", shown(path), error.strerror)
        return errors

    def _fill(self, node: Node, file: BinaryIO) -> None:
        if node.size_bytes:
            self.tracker.copies.fill(node.content, file)

    def _is_version(self, edit: Edit, asker: Sender) -> bool:
        node = edit.before
        return bool(node and node.kind == "file" and self.tracker.index.is_kept(node) and _is_open_to(edit, asker))


def _is_open_to(edit: Edit, asker: Sender) -> bool:
    return asker.is_owner or (edit.author is not None and edit.author.sender.user == asker.user)


def _is_folder(node: Node | None) -> bool:
    return node is not None and node.kind == "folder"


def _as_version(edit: Edit) -> Version:
    assert edit.before
    message_id = edit.author.message_id if edit.author else None
    return Version(str(edit.id), shown(edit.path), edit.before.size_bytes, edit.at, message_id, edit.before.is_outside)
