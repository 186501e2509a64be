"""Building, checking and fetching packages."""

import hashlib
import io
import json
import os
import stat
import struct
import subprocess
import sys
import tempfile
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeful_protocol.package import INDEX, PACKED_LIMIT_BYTES, PackageError, build, packing, rules, unpack, unpacking

BASE = {"plugin.py": b"code", "plugin.toml": b""}


def entry(name, mode=stat.S_IFREG, method=ZIP_DEFLATED):
    made = ZipInfo()
    made.filename, made.external_attr, made.compress_type = name, mode << 16, method
    return made


def package(*extra, base=BASE, **index):
    """Made by hand, as anyone could. Each extra is a name or an entry, and the index lists it."""
    entries = [(entry(name), content) for name, content in base.items()]
    entries += [(entry(each) if isinstance(each, str) else each, b"extra") for each in extra]
    hashes = {each.filename: sha256(content) for each, content in entries if not each.filename.endswith("/")}
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr(INDEX, json.dumps({"format": 1, "name": "dice", "files": hashes} | index))
        for each, content in entries:
            archive.writestr(each, content)
    return buffer.getvalue()


def with_last_entry(data, offset, layout, value):
    """Change a field in the zip's directory."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


HASHES = {name: sha256(content) for name, content in BASE.items()}


def test_a_folder_comes_back_as_it_was_without_its_litter(tmp_path):
    kept = {"plugin.py": b"code", "plugin.toml": b'name = "dice"', "词/表.txt": b"\0\xff", "run": b"#!/bin/sh"}
    litter = [".env", ".git/config", "__pycache__/a.pyc", "venv/bin/python", "old.hmap", "plugin.py~", "词/.hidden"]
    source = write(tmp_path / "wakeful-dice", kept | dict.fromkeys(litter, b"litter"))
    (source / "run").chmod(0o4700)
    assert unpack(build(source).data, tmp_path / "out") == "dice"
    assert contents(tmp_path / "out") == kept
    assert stat.S_IMODE((tmp_path / "out" / "run").stat().st_mode) == 0o755


def test_a_build_depends_on_neither_place_nor_date_nor_umask(tmp_path):
    one, other = write(tmp_path / "a" / "dice", BASE), write(tmp_path / "b" / "dice", dict(reversed(BASE.items())))
    os.utime(other / "plugin.py", (0, 0))
    (other / "plugin.py").chmod(0o600)
    assert build(one).data == build(other).data
    assert {each.date_time[0] for each in ZipFile(io.BytesIO(build(one).data)).infolist()} == {1980}


@pytest.mark.parametrize("suffix", [".py", ".lua"])
def test_one_file_becomes_a_folder_plugin(tmp_path, suffix):
    write(tmp_path, {f"dice{suffix}": b"code"})
    assert unpack(build(tmp_path / f"dice{suffix}").data, tmp_path / "out") == "dice"
    assert contents(tmp_path / "out") == {f"plugin{suffix}": b"code", "plugin.toml": b'name = "dice"\n'}


@pytest.mark.parametrize(
    ("files", "source", "cause"),
    [
        ({}, "absent", "absent' cannot be read: No such file"),
        ({"notes.txt": b""}, "notes.txt", "is not a folder, a .py file or a .lua file"),
        ({"dice/plugin.py": b""}, "dice/plugin.py", "give the folder"),
        ({"dice/README": b""}, "dice", "holds none of plugin.py"),
        ({"my dice.py": b""}, "my dice.py", "'my dice' cannot be the name"),
        ({"dice/plugin.py": b"", "dice/plugin.toml": b"\ncolour = 1"}, "dice", "plugin.toml, line 2"),
        ({"dice/.main.py": b"", "dice/plugin.toml": b"entry = '.main.py'"}, "dice", "'.main.py' is not a file inside"),
        ({"dice/plugin.py": b"", "dice/a\\b": b""}, "dice", "has a backslash"),
    ],
)
def test_what_cannot_be_built_says_why(tmp_path, files, source, cause):
    with pytest.raises(PackageError, match=cause):
        build(write(tmp_path, files) / source)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("plugin.py"), "is a symbolic link"),
        (lambda path: path.symlink_to("."), "is a symbolic link"),
        (os.mkfifo, "is not an ordinary file"),
    ],
)
def test_a_build_reads_only_ordinary_files(tmp_path, make, cause):
    make(write(tmp_path / "dice", BASE) / "odd")
    with pytest.raises(PackageError, match=f"'odd' {cause}"):
        build(tmp_path / "dice")


REFUSED = {
    "'../out.py' leads outside": package("../out.py"),
    "'a/../../out.py' leads outside": package("a/../../out.py"),
    "'/out.py' leads outside": package("/out.py"),
    "'C:out.py' leads outside": package("C:out.py"),
    "'..' leads outside": package(entry("../", stat.S_IFDIR)),
    "has a backslash": package("..\\out.py"),
    "'a\\x00b' has an unprintable": package("a\0b"),
    "'\\x1b[2J' has an unprintable": package("\x1b[2J"),
    "'./plugin.py' is not a plain": package("./plugin.py"),
    "over 255 bytes": package("a/" * 200 + "b"),
    "'link' is a symbolic link": package(entry("link", stat.S_IFLNK)),
    "'link/' is a symbolic link": package(entry("link/", stat.S_IFLNK)),
    "'pipe' is not an ordinary file": package(entry("pipe", stat.S_IFIFO)),
    "'plugin.py' is in the package twice": package("plugin.py"),
    "'Plugin.PY' would take the place of 'plugin.py'": package("Plugin.PY"),
    "would take the place of 'é'": package("é", "e\u0301"),
    "'plugin.py/a' would take the place of 'plugin.py'": package("plugin.py/a"),
    "'a' would take the place of 'A/b'": package("A/b", "a"),
    "'secret' is encrypted": with_last_entry(package("secret"), 8, "<H", 1),
    "'dense' is compressed by a method other": package(entry("dense", method=ZIP_BZIP2)),
    "'liar' is damaged": with_last_entry(package("liar"), 24, "<I", 1),
    "'stowaway' is in the package, but not in its index": package("stowaway", files=HASHES),
    "'gone' is missing": package(files=HASHES | {"gone": ""}),
    "'plugin.toml' is missing": package(base={"plugin.py": b""}),
    "'plugin.py' does not match its SHA-256": package(files=HASHES | {"plugin.py": sha256(b"other")}),
    "has format 2, and this Wakeful reads 1": package("../newer-rules", format=2, files=None),
    "there is no format 0": package(format=0),
    "is not a valid index": package(name=7),
    "'../up' cannot be the name": package(name="../up"),
    "has the name 'other', but the index has 'dice'": package(base=BASE | {"plugin.toml": b"name = 'other'"}),
    "plugin.toml, line 1": package(base=BASE | {"plugin.toml": b"capabilities = ['root']"}),
    "holds none of plugin.py": package(base={"plugin.toml": b""}),
    f"has no {INDEX}": b"PK\5\6" + bytes(18),
    "no zip file": package()[:-30],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_package_is_refused_in_one_line_and_leaves_nothing(tmp_path, cause):
    with pytest.raises(PackageError) as refusal:
        unpack(REFUSED[cause], tmp_path / "out")
    assert cause in str(refusal.value)
    assert str(refusal.value).isprintable()
    assert not list(tmp_path.iterdir())


def test_the_folder_entries_of_other_zip_tools_are_accepted(tmp_path):
    unpack(package(entry("lib/", stat.S_IFDIR), entry("lib/a", mode=0)), tmp_path / "out")
    assert contents(tmp_path / "out") == BASE | {"lib/a": b"extra"}


@pytest.mark.parametrize(
    ("limit", "exactly", "cause"),
    [("FILE_LIMIT", 3, "over the limit of 2 files"), ("SIZE_LIMIT_BYTES", 9, "takes the files over the limit")],
)
def test_limits_hold_to_the_file_and_the_byte(tmp_path, monkeypatch, limit, exactly, cause):
    source = write(tmp_path / "dice", BASE | {"z": b"extra"})

    def set_limit(value):
        for module in (rules, packing, unpacking):
            monkeypatch.setattr(module, limit, value, raising=False)

    set_limit(exactly)
    data = build(source).data
    set_limit(exactly - 1)
    for attempt in (lambda: build(source), lambda: unpack(data, tmp_path / "out")):
        with pytest.raises(PackageError, match=f"'z' .*{cause}"):
            attempt()
    assert not (tmp_path / "out").exists()


def test_a_folder_that_exists_is_left_alone(tmp_path):
    with pytest.raises(PackageError, match="'out' cannot be made: File exists"):
        unpack(package(), write(tmp_path / "out", {"mine": b"kept"}))
    assert contents(tmp_path / "out") == {"mine": b"kept"}


PIECES = st.sampled_from(
    ["..", ".", "/", "/", "../", "\\", "C:", "\0", "a", "A", "out", "ROOT/", "plugin.py", "‥", "／"]
)


@given(st.lists(st.lists(PIECES | st.text(max_size=2), min_size=1, max_size=5).map("".join), min_size=1, max_size=2))
def test_no_entry_name_writes_outside_the_target(names):
    with tempfile.TemporaryDirectory() as root:
        target = Path(root, *"12345678", "out")  # deep, so that an escape would still land where it is seen
        target.parent.mkdir(parents=True)
        before = set(Path(root).rglob("*"))
        names = [f"{root}{name}" if name.startswith("/") else name.replace("ROOT", root) for name in names if name]
        try:
            unpack(package(*names), target)
        except PackageError:
            assert set(Path(root).rglob("*")) == before
        else:
            assert all(path.is_relative_to(target) for path in set(Path(root).rglob("*")) - before)
            assert contents(target).keys() == {*BASE, *(name for name in names if not name.endswith("/"))}


@given(st.dictionaries(st.integers(0, len(package()) - 1), st.integers(0, 255), min_size=1, max_size=3))
def test_damage_anywhere_is_refused_or_harmless(damage):
    data = bytes(damage.get(position, byte) for position, byte in enumerate(package()))
    with tempfile.TemporaryDirectory() as root:
        try:
            unpack(data, Path(root, "out"))
        except PackageError:
            assert not contents(Path(root))
        else:
            assert contents(Path(root, "out")) == BASE


class Shelf(BaseHTTPRequestHandler):
    def do_GET(self):
        own, data = f"127.0.0.1:{self.server.server_port}", package()
        is_signed_in = self.headers["Authorization"] == "Basic YWRhOmh1bnRlcjI="
        status, headers, body = {
            "/private": (200 if is_signed_in else 401, {}, data),
            "/moved": (302, {"Location": "/private"}, b""),
            "/elsewhere": (302, {"Location": f"http://{own}/private"}, b""),
            "/ftp": (302, {"Location": f"ftp://{own}/?token=hunter2"}, b""),
            "/loop": (307, {"Location": "/loop"}, b""),
            "/short": (200, {"Content-Length": len(data) + 1}, data),
            "/declared": (200, {"Content-Length": PACKED_LIMIT_BYTES + 1}, b""),
            "/undeclared": (200, {}, PACKED_LIMIT_BYTES + 1),
        }[self.path.partition("?")[0]]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(bytes(body))


@pytest.fixture(scope="module")
def shelf():
    with ThreadingHTTPServer(("127.0.0.1", 0), Shelf) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://ada:hunter2@127.0.0.1:{server.server_port}"
        server.shutdown()


def install(target, *options, stdin=b""):
    command = [sys.executable, "-m", "wakeful_protocol.package.fetching", target, *options]
    done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | {"no_proxy": "*"}, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_the_installer_checks_the_hash_of_what_it_is_given(tmp_path):
    data = package()
    refusal = f"The package's SHA-256 is {sha256(data)}, which is not the one expected.\n"
    assert install(tmp_path / "out", f"--sha256={'0' * 64}", stdin=data) == (1, "", refusal)
    assert install(tmp_path / "out", f"--sha256={sha256(data).upper()}", stdin=data) == (0, "dice\n", "")


def test_a_download_signs_in_and_follows_a_redirect(tmp_path, shelf):
    assert install(tmp_path / "out", "--url", stdin=f"{shelf}/moved".encode()) == (0, "dice\n", "")
    assert contents(tmp_path / "out") == BASE


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/elsewhere", "HTTP 401"),
        ("/ftp", "only from an http or https URL"),
        ("/loop", "redirected over 10 times"),
        ("/short", "cut short"),
        ("/declared", "over the limit of 32 MiB"),
        ("/undeclared", "over the limit of 32 MiB"),
        ("/a space", "is not valid"),
    ],
)
def test_a_failed_download_is_one_line_with_no_secret(tmp_path, shelf, path, cause):
    code, output, errors = install(tmp_path / "out", "--url", stdin=f"{shelf}{path}?token=hunter2".encode())
    assert (code, output, errors.count("\n"), list(tmp_path.iterdir())) == (1, "", 1, [])
    assert cause in errors
    assert "hunter2" not in errors
