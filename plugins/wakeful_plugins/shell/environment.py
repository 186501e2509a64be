"""What commands find around them: a Python of their own, and their variables."""

import os
import shlex
import sys
import tempfile
import venv
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .confinement import has_local_sockets

_SYSTEM = ("/bin", "/etc", "/lib", "/lib32", "/lib64", "/nix", "/opt", "/sbin", "/sys", "/usr", "/var/cache")
_WITHIN_USR = ("/usr/include", "/usr/lib", "/usr/libexec", "/usr/share")  # for when a workspace is in /usr
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
_PRIVATE = ("WAKEFUL_PLUGIN_WORKSPACE", "WAKEFUL_PLUGIN_WORKSPACES", "HOME")
_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_NO_LITTER = {"PYTHONDONTWRITEBYTECODE": "1", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
_NOT_BACKED_UP = "Signature: 8a477f597d28d172789f06886806bc55\n"
# From 3.14 the default is a server on a Unix socket. `set_start_method` would keep a script from choosing its own.
_FORK_BY_DEFAULT = "import multiprocessing as m; m.context._default_context._default_context = m.get_context('fork')\n"


class Environment:
    """One person's home folder, with a virtual environment in it. Offline commands can only read both."""

    def __init__(self, home: Path) -> None:
        version = f"python{sys.version_info.major}.{sys.version_info.minor}"
        self.home, self._python = home, home / version
        _make_python(self._python, self._python / "lib" / version / "site-packages")
        # A folder that the sandbox hides, such as pyenv's, would shadow the system's programs.
        self._path = os.pathsep.join([str(self._python / "bin"), *filter(_can_list, os.get_exec_path())])

    def variables(self, temporary: Path, has_network: bool) -> dict[str, str]:
        own = {"PATH": self._path, "VIRTUAL_ENV": str(self._python), "HOME": str(self.home), "TMPDIR": str(temporary)}
        if not has_network:
            own |= {"XDG_CACHE_HOME": f"{temporary}/.cache", "XDG_CONFIG_HOME": f"{temporary}/.config"}
            own |= {"PIP_RETRIES": "0"}
        return os.environ | _PLAIN_OUTPUT | _NO_LITTER | own


@cache
def system_paths(is_owner: bool) -> list[str]:
    """What every command may read. A folder that holds anything of a person's is left out."""
    programs = [Path(each) for each in os.get_exec_path() if _can_list(each)]
    paths: list[str | Path] = [
        *_SYSTEM,
        *_WITHIN_USR,
        sys.prefix,
        sys.base_prefix,
        *sys.path,
        *programs,
        *(each.parent for each in programs),
    ]
    paths += [Path("/etc/resolv.conf").resolve().parent, *(os.environ.get(name, "") for name in _CERTIFICATES)]
    private = [Path(each).resolve() for each in (tempfile.gettempdir(), *(os.environ[name] for name in _PRIVATE))]
    real = dict.fromkeys(Path(os.path.realpath(each)) for each in paths if each)
    public = [str(path) for path in real if not any(path.is_relative_to(e) or e.is_relative_to(path) for e in private)]
    if is_owner:
        return [*public, "/proc"]
    # Not the other processes' folders, which show their command lines.
    return [*public, *(str(each) for each in Path("/proc").iterdir() if not each.name.isdecimal())]


def _make_python(folder: Path, packages: Path) -> None:
    """It keeps what is installed, and follows Wakeful's Python if that has moved."""
    programs, borrowed = folder / "bin", folder / "borrowed"
    for link in [*programs.glob("python*"), borrowed / "pip"]:
        if link.is_symlink():
            link.unlink()
    venv.create(folder, symlinks=True)
    (folder / "CACHEDIR.TAG").write_text(_NOT_BACKED_UP)
    # Installing pip would take seconds, so Wakeful's is borrowed, behind any that is installed later.
    borrowed.mkdir(exist_ok=True)
    if (pip := find_spec("pip")) and pip.origin:
        (borrowed / "pip").symlink_to(Path(pip.origin).parent)
    lacks_forkserver = sys.version_info >= (3, 14) and sys.platform == "linux" and not has_local_sockets()
    (packages / "wakeful.pth").write_text(f"{borrowed}\n" + _FORK_BY_DEFAULT * lacks_forkserver)
    for name in ("pip", "pip3"):  # -P, or a pip.py in the workspace would run in its place
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(programs / "python"))} -P -m pip "$@"\n')
        (programs / name).chmod(0o755)


def _can_list(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder):
        return Path(folder).is_absolute()
    return False
