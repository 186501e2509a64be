import codecs
import os
import shutil

import pytest

from tests.support.memory import upload
from tests.support.model import call_all

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "files"}


@pytest.fixture
def folder(embedded):
    for path in embedded.workspace.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return embedded.workspace


def test_a_file_is_written_found_moved_and_deleted(embedded, folder):
    assert embedded.use("file_list") == "The folder is empty."
    embedded.use("file_write", path="notes/Todo.md", content="buy milk\n")
    embedded.use("file_write", path="notes/Todo.md", content="Call Åsa\n", append=True)
    assert embedded.use("file_read", path="notes/Todo.md") == "buy milk\nCall Åsa"
    assert embedded.use("file_list") == "notes/"
    assert embedded.use("file_list", glob="**/todo.*") == "notes/Todo.md (19 bytes)"
    assert embedded.use("file_search", text="åsa") == "notes/Todo.md:2: Call Åsa"
    assert (
        embedded.use("file_search", text=r"^b\w+ ", regex=True, folder="notes/Todo.md") == "notes/Todo.md:1: buy milk"
    )
    embedded.use("file_move", path="notes/Todo.md", to="done/")
    embedded.use("file_delete", path="notes")
    assert embedded.use("file_list", recursive=True) == "done/\ndone/Todo.md (19 bytes)"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding", "word"),
    [
        (b"", "utf-8", "Grüße"),
        (codecs.BOM_UTF8, "utf-8", "Grüße"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "你好"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "你好"),
        (b"", "gb18030", "你好世界"),
        (b"", "cp949", "안녕하세요"),
        (b"", "windows-1251", "Добрый день"),
        (b"", "windows-1252", "Café für 5 €"),
        (b"", "windows-1252", "Descrição;Größe"),
    ],
)
def test_an_edit_keeps_the_encoding_and_the_line_ends(embedded, folder, bom, encoding, word, line_end):
    def saved(*lines):
        return bom + line_end.join(lines).encode(encoding)

    (folder / "a.txt").write_bytes(saved(word, "one", "two"))
    read, *_ = embedded.results_of(
        call_all(
            ("file_read", {"path": "a.txt"}),
            ("file_edit", {"path": "a.txt", "old": "one\ntwo", "new": "\\1\n2"}),
            ("file_write", {"path": "a.txt", "content": f"\n{word}", "append": True}),
        )
    )
    assert read == f"{word}\none\ntwo" + f"\n[Its encoding was guessed to be {encoding}.]" * ("utf" not in encoding)
    assert (folder / "a.txt").read_bytes() == saved(word, "\\1", "2", word)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"old": "café noire", "new": "x"}, "The nearest line is 'café noir'"),
        ({"old": "caf", "new": "x"}, "stands 2 times"),
        ({"old": "noir", "new": "黑"}, "windows-1252, which has no '黑'"),
    ],
)
def test_a_failed_edit_says_why_and_leaves_the_file_whole(embedded, folder, edit, cause):
    (folder / "menu.txt").write_bytes(original := "café noir\ncafé à la crème\n".encode("cp1252"))
    assert cause in embedded.use("file_edit", path="menu.txt", **edit)
    assert [path.read_bytes() for path in folder.iterdir()] == [original]


def test_a_replaced_file_keeps_its_encoding_or_is_left_alone(embedded, folder):
    (folder / "menu.txt").write_bytes("café à la crème".encode("cp1252"))
    assert "guessed to be windows-1252" in embedded.use("file_write", path="menu.txt", content="thé à la crème")
    assert "windows-1252, which has no '绿'" in embedded.use("file_write", path="menu.txt", content="绿茶")
    assert (folder / "menu.txt").read_bytes() == "thé à la crème".encode("cp1252")
    assert embedded.use("file_search", text="thé") == "menu.txt:1: thé à la crème [read as windows-1252]"


def test_nothing_leads_out_of_the_workspace(embedded, folder, tmp_path):
    (tmp_path / "secret.txt").write_text("hidden")
    (folder / "door").symlink_to(tmp_path)
    (folder / "here.txt").write_text("here")
    for name in ("../data/plugins/files/x", str(tmp_path / "secret.txt"), "door/secret.txt"):
        results = embedded.results_of(
            call_all(
                *((tool, {"path": name}) for tool in ("file_read", "file_delete", "file_attach")),
                ("file_write", {"path": name, "content": "x"}),
                ("file_move", {"path": "here.txt", "to": name}),
                ("file_list", {"folder": name}),
            )
        )
        assert all("outside the workspace" in result for result in results), results
    assert embedded.use("file_search", text="hidden") == "No match."
    assert embedded.use("file_delete", path="door") == "Deleted door."
    assert (tmp_path / "secret.txt").read_text() == "hidden"


def test_a_long_file_comes_in_pages_that_add_up(embedded, folder):
    lines = [f"line {number}   " for number in range(1500)]
    (folder / "long.txt").write_text("\n".join(lines))
    read = []
    while len(read) < len(lines):
        page = embedded.use("file_read", path="long.txt", line=len(read) + 1).split("\n")
        read += [line for line in page if not line.startswith("[Lines")]
    assert read == lines
    assert embedded.use("file_search", text="line").endswith("[There is more. Narrow it with folder or glob.]")


def test_globs_are_read_as_a_shell_reads_them(embedded, folder):
    for name in ("a.py", "src/b.py", "src/tests/c.py", "src/d.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for glob, names in {"src/**/*.py": "bc", "**/tests/*.py": "c", "./*.py": "a", "[!a].{py,md}": "bdc"}.items():
        assert "".join(line.partition(".")[0][-1] for line in embedded.use("file_list", glob=glob).split("\n")) == names


def test_bad_input_is_explained(embedded, folder):
    (folder / "photo.bin").write_bytes(bytes(range(256)))
    (folder / "flawed.txt").write_bytes("café — ok".encode("utf-8-sig") + b"\xe9")
    (folder / "full").mkdir()
    os.mkfifo(folder / "full" / "pipe")
    for tool, arguments, cause in [
        ("file_read", {"path": "gone.txt"}, "there is no file gone.txt"),
        ("file_read", {"path": "flawed.txt"}, "line 1 is not UTF-8"),
        ("file_read", {"path": "photo.bin"}, "file_attach"),
        ("file_read", {"path": "full/pipe"}, "not an ordinary file"),
        ("file_write", {"path": "full", "content": ""}, "is a folder"),
        ("file_write", {"path": "x" * 300, "content": ""}, "too long"),
        ("file_delete", {"path": "full"}, "not empty"),
        ("file_delete", {"path": "."}, "names no file"),
        ("file_move", {"path": "photo.bin", "to": "full"}, "exists already"),
        ("file_list", {"folder": "gone"}, "No such file"),
        ("file_search", {"text": "(", "regex": True}, "no regular expression"),
        ("file_search", {"text": "a"}, "Not searched"),
    ]:
        assert cause in embedded.use(tool, **arguments)
    assert embedded.results_of(call_all(("file_list", {})), user="guest") == ["The folder is empty."]


def test_an_upload_goes_into_the_workspace_and_back(embedded, folder):
    reference = upload(embedded, b"\0scan", "scan.bin").json()["reference"]
    embedded.use("file_save", attachment=reference, path="scan.bin")
    assert (folder / "scan.bin").read_bytes() == b"\0scan"
    assert embedded.use("file_attach", path="scan.bin").strip() == reference
