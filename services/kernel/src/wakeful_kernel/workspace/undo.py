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
)
from wakeful_common.tasks import in_daemon_thread
from wakeful_kernel.state.frame import Input
from wakeful_kernel.workspace.edits import Author, Edit, by_path, changes_in, in_each_workspace
from wakeful_kernel.workspace.nodes import Node, is_same, is_within, parents_of, shown, workspace_of
from wakeful_kernel.workspace.tracker import Tracker
from wakeful_kernel.workspace.wording import report_of
from wakeful_kernel.workspace.workspaces import Workspaces
from wakeful_protocol.spawning import SHARED_FOLDER
from wakeful_sdk import Sender

_log = logging.getLogger(__name__)

VERSION_LIMIT = 200
NOTHING = "There is nothing to undo: no task of this conversation has changes to files left."


@dataclass(frozen=True)
class Undo:
    """Answers `/undo` and the routes for undoing and for versions.

    A person undoes only their own tasks, and has the versions of their own workspace and of the shared one.
    """

    workspaces: Workspaces
    is_open: Callable[[str], bool]  # whether the task of that message is

    async def command(self, argument: str, item: Input) -> str:
        if argument.lower() not in ("", "force"):
            raise InvalidError("Nothing was undone. Send /undo by itself, or /undo force.")
        await self.workspaces.load_edits()
        for tracker in self.workspaces.held_by(item.sender):
            if tracker.watches:  # a job may have changes that are not listed yet
                await tracker.alone(tracker.look)
        conversation = item.sender, item.resident, item.topic
        # A plain /undo passes over a task that it has tried, and a forced one goes back to that.
        candidates = [
            (max(edit.author.called_at, edit.tried_at), edit.id, edit.author.message_id, edit.workspace)
            for edit in self.workspaces.edits.all.values()
            if edit.author
            and (edit.author.sender, edit.author.resident, edit.author.topic) == conversation
            and not edit.is_undone
            and (argument or not edit.tried_at)
        ]
        if not candidates:
            return NOTHING
        *_, message_id, workspace = max(candidates)
        undone = await self.undo(UndoRequest(message_id, item.sender, bool(argument)))
        return report_of(undone, _holds(item.sender, workspace))

    async def undo(self, request: UndoRequest) -> Undone:
        await self.workspaces.load_edits()
        if not (workspaces := in_each_workspace(self._left_to_undo(request))):
            raise NotFoundError("That message has no changes to files left to undo.")
        if self.is_open(request.id):
            raise ConflictError("Nothing was undone, because that task has not ended. Wait for it, or stop it first.")
        if request.force and not all(_holds(request.asker, each) for each in workspaces):
            raise ForbiddenError("Only the owner can undo over a later edit in the owner's workspace.")
        undone = Undone([], [], [])
        for tracker in map(self.workspaces.tracker, workspaces):
            await tracker.alone(partial(self._undo_in, tracker, request, undone))
        return undone

    async def with_changes(self, entries: list[HistoryEntry]) -> list[HistoryEntry]:
        await self.workspaces.load_edits()
        tasks, changes_of = self.workspaces.edits.by_task, self.workspaces.changes_of
        return [
            replace(each, changes=changes_of(each.id), undone=all(edit.is_undone for edit in own.values()))
            if (own := tasks.get(each.id))
            else each
            for each in entries
        ]

    async def up_to_date(self, state: MessageState) -> MessageState:
        """A job may have changed more since its task ended."""
        with suppress(UnavailableError):
            await self.workspaces.load_edits()
        changes = self.workspaces.changes_of(state.id) if state.is_final else []
        return replace(state, changes=changes) if changes else state

    async def versions(self, query: VersionQuery) -> list[Version]:
        trackers, found = self.workspaces.held_by(query.asker), list[Edit]()
        place = str(self.workspaces.locate(query.path, trackers[0]))
        for tracker in trackers:
            await tracker.alone(tracker.look)
            folders = [shown(each) for each in tracker.disk.paths_meant_by(place)] if query.path else [""]
            edits = reversed(tracker.edits.by_workspace[tracker.workspace].values())
            inside = (edit for edit in edits if any(is_within(shown(edit.path), each) for each in folders))
            found += itertools.islice(filter(partial(_is_version, tracker), inside), VERSION_LIMIT)
        return list(map(_as_version, sorted(found, key=lambda edit: -edit.id)[:VERSION_LIMIT]))

    async def restore(self, request: RestoreRequest, author: Author | None = None) -> Version:
        await self.workspaces.load_edits()
        edit = self.workspaces.edits.all.get(int(request.id) if request.id.isdecimal() and len(request.id) < 20 else 0)
        missing = NotFoundError(f"There is no version {request.id[:70]!r}. It may have been too old to keep.")
        if edit is None or not _holds(request.asker, edit.workspace):
            raise missing
        tracker = self.workspaces.tracker(edit.workspace)

        async def work() -> None:
            await tracker.look()
            if edit.id not in tracker.edits.all or not _is_version(tracker, edit):
                raise missing
            async with tracker.restoring(author) as restored:
                if not (errors := await in_daemon_thread(partial(_put_back, tracker, {edit.path: edit.before}))):
                    restored[edit.path] = edit.before
            if errors:
                name = shown(edit.path, edit.workspace)
                raise ConflictError(f"{name} was not restored. {errors[edit.path].strerror}.")

        await tracker.alone(work)
        return _as_version(edit)

    def _left_to_undo(self, request: UndoRequest) -> list[Edit]:
        edits = self.workspaces.edits.by_task.get(request.id, {}).values()
        return [
            each
            for each in edits
            if each.author and each.author.sender.user == request.asker.user and not each.is_undone
        ]

    async def _undo_in(self, tracker: Tracker, request: UndoRequest, undone: Undone) -> None:
        """Adds the outcome to `undone`."""
        await tracker.look()
        if not (edits := [edit for edit in self._left_to_undo(request) if edit.workspace == tracker.workspace]):
            return
        wanted, conflicts = _plan(tracker, edits, request.force)
        async with tracker.restoring(None) as restored:
            errors = await in_daemon_thread(partial(_put_back, tracker, wanted))
            restored.update({path: node for path, node in wanted.items() if path not in errors})
        # A folder that has other files in it now simply stays.
        conflicts |= {path for path, error in errors.items() if error.errno == errno.ENOTEMPTY and wanted[path]}
        failed = {path for path, error in errors.items() if error.errno != errno.ENOTEMPTY}
        left = conflicts | failed
        left |= {parent for path in left for parent in parents_of(path) if parent in errors}
        for edit in edits:
            tracker.edits.amend(edit, is_undone=edit.path not in left, tried_at=self.workspaces.steady())
        await tracker.save()
        names = {path: change.path for path, change in changes_in(edits).items()}
        undone.restored += [name for path, name in names.items() if path in restored]
        for outcome, paths in ((undone.conflicts, conflicts), (undone.failed, failed)):
            outcome.extend(names.get(path) or shown(path, tracker.workspace) for path in sorted(paths))


def _plan(tracker: Tracker, edits: list[Edit], is_forced: bool) -> tuple[dict[str, Node | None], set[str]]:
    """What each path is to hold, and the paths that someone else has changed since, or between the task's calls."""
    wanted, conflicts = {}, set()
    for path, own in by_path(edits).items():
        if is_same(present := tracker.index.nodes.get(path), own[0].before):
            continue
        found = [*(edit.before for edit in own[1:]), present]
        if is_forced or all(is_same(edit.after, node) for edit, node in zip(own, found, strict=True)):
            wanted[path] = own[0].before
        else:
            conflicts.add(path)
    return wanted, conflicts


def _put_back(tracker: Tracker, wanted: dict[str, Node | None]) -> dict[str, OSError]:
    """Blocks. Closed folders are opened first, then all is taken away from the inside out, and then put back."""

    def fill(node: Node, file: BinaryIO) -> None:
        if node.size_bytes:
            tracker.copies.fill(node.content, file)

    index, disk, errors = tracker.index, tracker.disk, {}
    paths = sorted(wanted)
    modes = [path for path in paths if all(_is_folder(node) for node in (wanted[path], index.nodes.get(path)))]
    removals = [path for path in reversed(paths) if wanted[path] is None]
    for path in dict.fromkeys([*modes, *removals, *paths]):
        present, node = index.nodes.get(path), wanted[path]
        try:
            if not (index.is_kept(present) and index.is_kept(node)):
                raise OSError(errno.EFBIG, "No copy could be kept of what is there, or of what was")
            if node:
                disk.put(path, present, node, fill)
            elif present:
                disk.remove(path, present)
        except OSError as error:
            errors[path] = error
            if error.errno != errno.ENOTEMPTY:
                _log.warning("%r could not be put back: %s", shown(path), error.strerror)
    return errors


def _is_version(tracker: Tracker, edit: Edit) -> bool:
    return bool(edit.before and edit.before.kind == "file" and tracker.index.is_kept(edit.before))


def _holds(sender: Sender, workspace: str) -> bool:
    return workspace in (workspace_of(sender.user), SHARED_FOLDER)


def _is_folder(node: Node | None) -> bool:
    return node is not None and node.kind == "folder"


def _as_version(edit: Edit) -> Version:
    assert edit.before
    name, message_id = shown(edit.path, edit.workspace), edit.author.message_id if edit.author else None
    return Version(str(edit.id), name, edit.before.size_bytes, edit.at, message_id, edit.before.is_outside)
