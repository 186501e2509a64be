"""`plugin.toml`: what can be known of a plugin without running it."""

import re
import tomllib
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

MANIFEST = "plugin.toml"
ENTRIES = ("plugin.py", "plugin.lua", "plugin.bin")
UNWATCHED = ("node_modules", "venv")  # too large to watch or copy; `__pycache__` and dot files are left out altogether
FILE_LIMIT = 10_000
SIZE_LIMIT_BYTES = 256 * 1024 * 1024

PLUGIN_NAME = re.compile(r"[^\W_][\w-]{0,63}")
NAME_RULE = "a plugin's name is 1 to 64 letters, digits, _ or -, and starts with a letter or digit"

_MANIFEST_LIMIT_BYTES = 256 * 1024
_REQUIREMENT_LIMIT_CHARS = 10_000
_CAPABILITY = re.compile(
    r"conversations|memory|model|backends|routes|listen|namespaces|kernel|workspaces?|docker|diagnostics|plugins"
    r"|(read|write):(/|~/|~\Z)[^\0\n]*|env:[A-Za-z_]\w*|ram:[1-9]\d{0,5}",
    re.ASCII,
)
_CAPABILITIES = (
    "conversations, memory, model, backends, routes, listen, kernel, workspace, workspaces, docker, diagnostics, "
    "plugins, namespaces, read:/PATH, write:/PATH, env:NAME and ram:MIB"
)
# A package by name, never a URL, a path or an option of pip's.
_REQUIREMENT = re.compile(
    r"(?![\w.-]*\.(whl|zip|tar|gz)\b)[A-Za-z0-9][\w.-]*+(\[[\w,. -]++\])?(?> *[<>=!~]=?=? *[\w.*+!]+,?)*+"
    r"""( *;((?! -)[\w .'"<>=!~()-])++)?( +--hash=sha256:[0-9a-f]{64})*+""",
    re.ASCII,
)


class ManifestError(ValueError):
    pass


class Manifest(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str | None = None  # of the package; a folder's plugin has the folder's name
    version: str = ""
    description: str = ""
    entry: str = ""
    capabilities: list[str] = []
    dependencies: list[str] = []


def read_manifest(folder: Path) -> Manifest:
    """Of a plugin's folder, with `entry` filled in. The file is optional. Raises ManifestError, with the line."""
    text = _read(folder / MANIFEST)
    try:
        manifest = msgspec.convert(tomllib.loads(text), Manifest)
    except msgspec.ValidationError as error:
        key = re.search(r"(?:unknown field `|at `\$\.)([^`\[]+)", str(error))
        keys = f"; the keys are {', '.join(Manifest.__struct_fields__)}" * ("unknown field" in str(error))
        raise _error(text, key[1] if key else "", f"{error}{keys}") from None
    except (ValueError, RecursionError) as error:  # tomllib names the line
        raise ManifestError(f"{MANIFEST}: {error}") from None
    if manifest.name is not None and not PLUGIN_NAME.fullmatch(manifest.name):
        raise _error(text, "name", NAME_RULE)
    for capability in manifest.capabilities:
        if not _CAPABILITY.fullmatch(capability):
            raise _error(text, "capabilities", f"{capability!r} is none of {_CAPABILITIES}", capability)
    for requirement in manifest.dependencies:
        if len(requirement) > _REQUIREMENT_LIMIT_CHARS or not _REQUIREMENT.fullmatch(requirement):
            raise _error(
                text, "dependencies", f"{requirement[:100]!r} is not of the form NAME or NAME==VERSION", requirement
            )
    return msgspec.structs.replace(manifest, entry=_entry(folder, manifest.entry, text))


def _read(path: Path) -> str:
    try:
        if not path.exists():
            return ""
        if not path.is_file() or path.stat().st_size > _MANIFEST_LIMIT_BYTES:
            raise ValueError(f"it must be a file of at most {_MANIFEST_LIMIT_BYTES:,} bytes")
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ManifestError(f"{MANIFEST} is not UTF-8; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise ManifestError(f"{MANIFEST} cannot be read: {error}") from None


def _entry(folder: Path, named: str, text: str) -> str:
    if not named:
        if found := next((name for name in ENTRIES if (folder / name).is_file()), None):
            return found
        raise ManifestError(f"the folder holds none of {', '.join(ENTRIES)}, and {MANIFEST} names no other entry")
    path = PurePosixPath(named)
    if path.is_absolute() or ".." in path.parts or "\0" in named or not (folder / path).is_file():
        raise _error(text, "entry", f"the entry {named!r} is not a file inside the plugin's folder")
    return named


def _error(text: str, key: str, problem: str, value: str = "") -> ManifestError:
    found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
    start = found.start() if found else 0
    line = text.count("\n", 0, max(start, text.find(value, start))) + 1
    return ManifestError(f"{MANIFEST}, line {line}: {problem}")
