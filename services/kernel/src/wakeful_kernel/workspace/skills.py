"""Which skills may load. One that a task has touched waits until the owner has accepted exactly that content."""

import hashlib
import posixpath

import msgspec
from msgspec import Struct

from wakeful_common.errors import InvalidError
from wakeful_kernel.state.records import Records
from wakeful_kernel.workspace.disk import Disk
from wakeful_kernel.workspace.index import Index
from wakeful_kernel.workspace.nodes import Node, is_within, shown, to_disk
from wakeful_protocol.types import SkillReview

_FOLDER = "skills"
_REMEMBERED = 20
_CODE_CHARS = 20


class SkillRecord(Struct, frozen=True, omit_defaults=True):
    """Contents, by their codes."""

    present: str | None = None
    accepted: list[str] = []  # a person put them there, or the owner has seen them
    written: list[str] = []  # by tasks


class Skills:
    """Follows each folder of `skills/`, by a code that covers all of its files."""

    def __init__(self, records: Records[SkillRecord], index: Index, disk: Disk) -> None:
        self._records, self._index, self._disk = records, index, disk
        self._files: dict[str, dict[str, Node]] = {}

    def find(self) -> None:
        """Blocks. `skills` and each folder in it may be a link to elsewhere in the workspace."""
        nodes, files = self._index.nodes, {}
        root = self._resolved(_FOLDER)
        inside = [] if root is None else [path for path in nodes if is_within(path, root)]
        for path in inside:
            parent, name = posixpath.split(path)
            if parent == root and nodes[path].kind != "file" and (folder := self._resolved(path)) is not None:
                own = (each for each in (inside if folder == path else nodes) if is_within(each, folder))
                files[name] = {
                    each.removeprefix(f"{folder}/"): nodes[each]
                    for each in sorted(own)
                    if nodes[each].kind != "folder" and "__pycache__" not in each.split("/")
                }
        self._files = {name: own for name, own in files.items() if own}

    def note(self, is_by_person: bool) -> list[str]:
        """Gives the changed ones that must wait. A person's edit of one that waits does not accept the rest of it."""
        waiting = []
        for name in {*self._files, *self._records}:
            files, record = self._files.get(name), self._records.get(name, SkillRecord())
            if (code := _code_of(files) if files else None) == record.present:
                continue
            accepted, written = record.accepted, record.written
            if files and code and code not in accepted:
                was_waiting = code in written or record.present not in (None, *accepted)
                is_download = record.present is None and any(node.is_outside for node in files.values())
                if is_by_person and not was_waiting and not is_download:
                    accepted = [*accepted, code][-_REMEMBERED:]
                else:
                    written = [*written, code][-_REMEMBERED:]
                    waiting.append(shown(name))
            self._records.put(name, SkillRecord(code, accepted, written))
        return waiting

    def reviews(self) -> dict[str, SkillReview]:
        return {
            shown(name): SkillReview(
                code=(code := _code_of(files)),
                is_accepted=code in self._records.get(name, SkillRecord()).accepted,
                files={shown(path): node.content for path, node in files.items() if node.kind == "file"},
                links={shown(path): shown(node.content) for path, node in files.items() if node.kind == "link"},
            )
            for name, files in self._files.items()
        }

    async def accept(self, name: str, code: str) -> None:
        if (record := self._records.get(name)) is None or record.present != code:
            raise InvalidError("That is not the code of the skill as it is now, so nothing was accepted.")
        await self._records.put(name, SkillRecord(code, [*record.accepted, code][-_REMEMBERED:], record.written))

    def _resolved(self, path: str) -> str | None:
        if (node := self._index.nodes.get(path)) is None or node.kind != "link":
            return path if node else None
        return self._disk.real_path_of(to_disk(path))


def _code_of(files: dict[str, Node]) -> str:
    listing = [(path, node.kind, node.content) for path, node in files.items()]
    return hashlib.sha256(msgspec.json.encode(listing)).hexdigest()[:_CODE_CHARS]
