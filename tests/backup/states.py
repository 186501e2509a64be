"""Two small states that differ in every store and folder, and a way to tell which one a home has."""

import os

import msgspec
from typer.testing import CliRunner

from tests.support.wakeful import clean_environment
from wakeful_backup.archive import ArchiveWriter, read_archive
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.records import Blob, Chunk, End, Fact, File, Keys, Point, Row
from wakeful_cli.main import app
from wakeful_memory.blocks import Block, key_of
from wakeful_memory.graph import Claim, Edge
from wakeful_sdk import Document


def records_of(name):
    document = Document(id=name, text=f"The {name} note.")
    block = Block(
        key=key_of("s", name),
        scope="s",
        document=document,
        state="kept",
        revision="",
        order=1,
        happened_at=1.0,
        used_at=1.0,
    )
    records = [Row(layout.service, "marks", name, b"1") for layout in LAYOUTS]
    records += [Point(msgspec.json.encode(block), {1: 1.0}), Blob(name.encode().hex(), name.encode())]
    records.append(Fact("s", Edge(name, "is", "here", "is", Claim(name, "is", "here", name, 1.0))))
    for path in ("persona.md", f"plugins/{name}.txt", f"workspace/{name}.txt"):
        records += [File(path.encode(), 0o600, 0), Chunk(name.encode())]
    return records


def write_archive(path, name, *more):
    with path.open("wb") as file:
        writer = ArchiveWriter(file)
        for record in (*records_of(name), *more):
            writer.write(record)
        writer.write(End(writer.checksum, [], clear_keys=Keys(f"a-token-of-the-{name}-state", [])))
    return path


def run(environment, *arguments):
    """In this process."""
    everything = dict.fromkeys(os.environ) | environment
    return CliRunner().invoke(app, [*map(str, arguments)], env=everything, catch_exceptions=False)


def succeed(environment, *arguments):
    result = run(environment, *arguments)
    assert result.exit_code == 0, result.stderr
    return result


def environment_of(home, **settings):
    return clean_environment(WAKEFUL_HOME=home, **settings)


def state_in(home, **settings):
    """Fails unless it is "old" or "new", whole and with no draft left. A backup settles as a start does."""
    succeed(environment_of(home, **settings), "backup", archive := home.with_name("seen"))
    with archive.open("rb") as file:
        found = [each for each in read_archive(file) if not isinstance(each, End)]
    name = (home / "persona.md").read_text()
    found = [each for each in found if not isinstance(each, Row) or each.table == "marks"]  # a store may add its own
    assert sorted(map(repr, found)) == sorted(map(repr, records_of(name))), found
    assert (settings.get("WAKEFUL_WEBUI_HOME", home) / "token").read_text().strip() == f"a-token-of-the-{name}-state"
    assert list(home.parent.rglob(".wakeful-*")) == []
    return name
