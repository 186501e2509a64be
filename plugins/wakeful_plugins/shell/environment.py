"""What commands find around them: a Python of their own, and their variables."""

import os
import shlex
import sys
import venv
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from .offline import has_local_sockets

_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_NO_LITTER = {"PYTHONDONTWRITEBYTECODE": "1", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
_NOT_BACKED_UP = "Signature: 8a477f597d28d172789f06886806bc55\n"
# From 3.14 the default is a server on a Unix socket. `set_start_method` would keep a script from choosing its own.
_FORK_BY_DEFAULT = "import multiprocessing as m; m.context._default_context._default_context = m.get_context('fork')\n"


class Environment:
    """The home folder of commands, with a virtual environment in it. Offline commands can only read both."""

    def __init__(self, home: Path) -> None:
        version = f"python{sys.version_info.major}.{sys.version_info.minor}"
        self._home, self._python = home, home / version
        _make_python(self._python, self._python / "lib" / version / "site-packages")
        # A folder that the sandbox hides, such as pyenv's, would shadow the system's programs.
        self._path = os.pathsep.join([str(self._python / "bin"), *filter(_can_list, os.get_exec_path())])

    @property
    def folders(self) -> list[str]:
        """Those that hold its programs and libraries."""
        return [str(self._home), sys.prefix, sys.base_prefix, *filter(os.path.isdir, sys.path)]

    def variables(self, temporary: Path, has_network: bool) -> dict[str, str]:
        own = {"PATH": self._path, "VIRTUAL_ENV": str(self._python), "TMPDIR": str(temporary)}
        if not has_network:
            own |= {"XDG_CACHE_HOME": f"{temporary}/.cache", "XDG_CONFIG_HOME": f"{temporary}/.config"}
            own |= {"PIP_RETRIES": "0"}
        return os.environ | _PLAIN_OUTPUT | _NO_LITTER | own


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
