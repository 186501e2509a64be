import io
import json
import os
import pty
import subprocess
import uuid
import zipfile
from contextlib import suppress

import docx
import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject
from typer.testing import CliRunner

from tests.support.model import say
from tests.support.wakeful import COMMAND
from wakeful_cli.main import app

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_IMAGE_EMBEDDING_MODEL": "none"}
FIELDS = ("id", "text", "speaker", "at", "thread", "source", "scene", "role", "parents")


def run(wakeful, *arguments, code=0):
    """In this process, which saves a start each time."""
    environment = dict.fromkeys(os.environ) | wakeful.environment
    done = CliRunner().invoke(app, ["memory", *map(str, arguments)], env=environment, catch_exceptions=False)
    assert done.exit_code == code, done.output
    assert "Traceback" not in done.stderr
    return done.stderr + done.stdout


class Memory:
    """The commands, on the memory of a new guest."""

    def __init__(self, wakeful):
        self.wakeful, self.user = wakeful, uuid.uuid4().hex

    def run(self, *arguments, code=0):
        return run(self.wakeful, *arguments, "--user", self.user, code=code)

    def stored(self):
        documents = self.wakeful.api("GET", f"memory/documents?limit=1000&user={self.user}")["documents"]
        return [{name: each[name] for name in FIELDS} for each in documents]

    def texts(self):
        return [each["text"] for each in self.stored()]


@pytest.fixture
def memory(embedded):
    return Memory(embedded)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def png():
    Image.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def pdf(*pages, password=None, repeats=1):
    def named(**values):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in values.items()})

    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        stream.set_data(f"BT /F 9 Tf ({text}) Tj ET\n".encode() * repeats)
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page[NameObject("/Contents")] = writer._add_object(stream.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def test_a_folder_of_every_kind_is_imported_once(memory, tmp_path):
    write(tmp_path / "a/notes.md", "# Bees\n\nThey swarm in May.\n")
    write(tmp_path / "b/notes.md", "Other notes")
    write(tmp_path / "c.PDF", pdf("First page", "", "Third page", password=""))
    word = docx.Document()
    word.add_heading("Prices")
    for cell, text in zip(word.add_table(1, 2).rows[0].cells, ["Honey", "9"], strict=True):
        cell.text = text
    word.add_paragraph("Cash only.")
    word.save(tmp_path / "d.docx")
    write(tmp_path / "e.jsonl", '{"id": 7, "text": "Tea", "source": "chat", "likes": 3}')
    write(tmp_path / "f.png", png())
    write(tmp_path / ".hidden/g.txt", "hidden")
    write(tmp_path / "h.exe", b"\0")

    summary = memory.run("import", tmp_path).splitlines()[-1]

    assert summary == "Imported 7 memories from 6 files. Skipped 1 file of other kinds."
    stored = memory.stored()
    assert [(each["source"], each["text"].partition("\n[image/png")[0]) for each in stored] == [
        ("notes.md, Bees", "# Bees\n\nThey swarm in May."),
        ("notes.md", "Other notes"),
        ("c.PDF, page 1", "First page"),
        ("c.PDF, page 3", "Third page"),
        ("d.docx, Prices", "Prices\n\nHoney | 9\n\nCash only."),
        ("chat", "Tea"),
        ("f.png", "f.png"),
    ]
    assert stored[0]["thread"] != stored[1]["thread"]
    assert tmp_path.name not in json.dumps(stored)
    memory.run("import", tmp_path / "a" / "..")
    assert memory.stored() == stored


def test_a_shortened_file_leaves_nothing_behind_even_past_a_forgotten_passage(memory, tmp_path):
    file = write(tmp_path / "long.txt", "The bees fly far. " * 125)
    memory.run("import", file)
    memory.run("forget", memory.stored()[2]["id"])
    assert "Removed 3 old passages" in memory.run("import", write(file, "Short now."))
    assert memory.texts() == ["Short now."]
    file.unlink()
    assert memory.run("forget", "--source", file) == "Forgot 1 memory.\n"
    assert memory.stored() == []


def test_a_guessed_encoding_is_named(memory, tmp_path):
    output = memory.run("import", write(tmp_path / "note.txt", "내일 은행에 갑니다.".encode("cp949")))
    assert "note.txt: 1 memory. Its encoding was guessed to be cp949." in output
    assert memory.texts() == ["내일 은행에 갑니다."]


def test_bad_input_is_refused_by_name_and_the_rest_is_stored(memory, tmp_path):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(201 * 2**20))
    bad = {
        "empty.txt": (b"", "It is empty"),
        "binary.txt": (png(), "It cannot be read: it is binary"),
        "huge.txt": (b"", "It is over the limit of 50 MiB"),
        "locked.pdf": (pdf("Secret", password="x"), "It is encrypted"),
        "scan.pdf": (pdf(""), "It has no text"),
        "torn.pdf": (pdf("Text")[:200], "It is damaged"),
        "slow.pdf": (pdf("a", repeats=2_000_000), "It takes too"),
        "bomb.docx": (bomb.getvalue(), "It unpacks to over"),
        "torn.png": (png()[:40], "torn.png is not a whole"),
    }
    for name, (data, _) in bad.items():
        write(tmp_path / name, data)
    os.truncate(tmp_path / "huge.txt", 51 * 2**20)
    os.mkfifo(tmp_path / "pipe.txt")
    write(tmp_path / "lines.jsonl", '{"text": "Good"}\n\n{oops\n{"text": "x", "at": "1/2/26"}\n{"text": "\\ud800"}')
    write(tmp_path / "z\x1b[31m[bold].txt", "Fine")

    output = memory.run("import", tmp_path, tmp_path / "missing.txt", code=1)

    for name, (_, cause) in bad.items():
        assert f"{name}: {cause}" in output
    for part in ("line 3: It is not JSON", "line 4: at is '1/2/26'", "line 5: text", "missing.txt: It cannot be read"):
        assert part in output
    assert r"z\x1b[31m[bold].txt: 1 memory" in output
    assert output.splitlines()[-1] == "Imported 2 memories from 2 files. Refused 14."
    assert memory.texts() == ["Good", "Fine"]


def test_a_terminal_gets_a_bar(memory, tmp_path):
    write(tmp_path / "[red]a.txt", "Text")
    write(tmp_path / "[red]b.txt", "")
    screen, terminal = pty.openpty()
    command = [COMMAND, "memory", "import", tmp_path, "--user", memory.user]
    environment, shown = memory.wakeful.environment | {"TERM": "xterm"}, b""
    with subprocess.Popen(command, env=environment, stdout=terminal, stderr=terminal), suppress(OSError):
        os.close(terminal)
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert "━" in shown.decode()
    assert b"[red]b.txt: It is empty." in shown
    assert shown.endswith(b"Imported 1 memory from 1 file. Refused 1.\r\n")


def test_an_export_restores_exactly_here_and_elsewhere(memory, embedded, model, tmp_path):
    odd = "\n <!-- end -->\r\n<!-- memory {} -->\n## &#13; \0\x1b[0m \n\n"
    embedded.remember(
        {"id": "z/1", "text": odd, "thread": "../../out", "speaker": "Ana", "at": "2026-03-01T09:30:00.5+08:00"},
        {"id": "a", "text": "Reply", "thread": "../../out", "role": "assistant", "parents": ["z/1"], "scene": "cli"},
        {"id": "m", "text": "Gone [image/png 0123456789abcdef]", "at": "2026-03-01T09:30:00", "source": "a --> b"},
        user=memory.user,
    )
    uploads = {}
    for name, data in {"red.png": png(), "list.csv": b"a,b"}.items():
        reply = embedded.http.post(f"/api/v1/memory/media?user={memory.user}&name={name}", content=data)
        uploads[reply.json()["reference"][-17:-1]] = data
    embedded.ask(model.on("My cat is Miso", say("Noted")), user=memory.user)
    before, other = memory.stored(), Memory(embedded)

    folder = tmp_path / "out"
    assert "Exported 7 memories and 2 media files" in memory.run("export", folder)
    memory.run("import", folder)
    other.run("import", folder)

    assert memory.stored() == other.stored() == before
    for digest, data in uploads.items():
        assert embedded.http.get(f"/api/v1/memory/media/{digest}?user={other.user}").content == data
    assert list(tmp_path.iterdir()) == [folder]
    assert "is not empty" in memory.run("export", folder, code=1)

    for page in folder.glob("*.md"):
        page.write_text(page.read_text().replace("Miso", "Tofu").replace("\nReply", "\nReply,\nedited"))
    memory.run("import", folder)
    edited = [each["text"].replace("Miso", "Tofu").replace("Reply", "Reply,\nedited") for each in before]
    assert sorted(memory.texts()) == sorted(edited)


def test_a_newer_export_is_refused(memory, tmp_path):
    write(tmp_path / "wakeful-export.json", '{"format": 2}')
    page = write(tmp_path / "1-a.md", "<!-- wakeful export, format 2 -->\nText")
    assert memory.run("import", tmp_path, page, code=1).count("The export has format 2") == 2
    assert memory.stored() == []


def test_a_note_is_remembered_found_corrected_and_forgotten(memory):
    id = memory.run("remember", "The gate code is \x1b[2J1234").strip()
    about, text = memory.run("search", "gate", "code").splitlines()
    assert about.split("  ") == [id, "document", memory.stored()[0]["at"][:10], "a note"]
    assert text == r"    The gate code is \x1b[2J1234"
    memory.run("correct", id, "The gate code is 9")
    assert "no memory with the id 'a/../b?%41'" in memory.run("forget", id, "a/../b?%41", code=1)
    assert memory.texts() == ["The gate code is 9"]
    memory.run("forget", id)
    assert memory.run("search", "gate") == "Nothing matches.\n"


def test_scopes_are_kept_apart(memory, embedded):
    run(embedded, "remember", "Quince club secret", "--group", "club")
    id = run(embedded, "remember", "Quince for all", "--shared").strip()
    assert memory.run("search", "quince").endswith("(shared)\n    Quince for all\n")
    assert "club secret" in run(embedded, "search", "quince", "--group", "club")
    run(embedded, "forget", id, "--shared")
    assert "at most one" in memory.run("search", "quince", "--shared", code=1)


def test_a_name_that_the_terminal_cannot_spell_is_escaped(memory, embedded, tmp_path):
    file = write(tmp_path / "茶.txt", "Tea")
    done = embedded.run("memory", "import", file, "--user", memory.user, PYTHONIOENCODING="ascii")
    assert (done.returncode, memory.texts()) == (0, ["Tea"])
    assert rb"\u8336.txt: 1 memory" in done.stdout


def test_a_json_line_that_has_been_broken_keeps_its_last_import(memory, tmp_path):
    memory.run("import", write(tmp_path / "a.jsonl", '{"text": "one"}\n{"text": "two"}\n{"text": "three"}\n'))
    memory.run("import", write(tmp_path / "a.jsonl", '{"text": "one"}\n{"text": "two",}\n'), code=1)
    assert memory.texts() == ["one", "two"]
