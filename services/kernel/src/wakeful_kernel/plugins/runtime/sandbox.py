"""What a plugin may reach, and what no grant may cover. `confine` enforces it."""

import os
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import wakeful_sdk
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings, variable_of
from wakeful_kernel.plugins.runtime import confine
from wakeful_protocol.spawning import PATH_VARIABLES, arguments_of

_SYSTEM = (
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix",
    "/opt",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
    "/var/cache/fontconfig",
)
_DEVICES = ("/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero")
_ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")


def shortcoming() -> str | None:
    if (abi := confine.landlock_abi()) == 0:
        return "There is no Landlock here, so plugins can read, change and signal all that Wakeful's user can."
    if abi < confine.SIGNALS_ABI:
        also = " or truncating files" * (abi < confine.PATHS_ABI) + " or listening" * (abi < confine.PORTS_ABI)
        return f"This Linux's Landlock cannot keep plugins from signalling other processes{also}. 6.12 can."
    return None


class Sandbox:
    """Turns a plugin's capabilities into the rules that confine its process."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.workspace, self.workspaces = settings, settings.workspace_path, settings.workspaces_path

    def objection_to(self, capability: str) -> str | None:
        kind, _, argument = capability.partition(":")
        if kind == "env" and self.is_key(argument):
            return f"{capability} cannot be granted: that variable is one of Wakeful's own settings or keys"
        if kind in ("read", "write", "workspace", "workspaces"):
            path = _real(argument) if argument else self.workspace
            guarded = [*self._secret_paths, *(() if kind == "read" else self._program_paths)]
            if path == (home := _real(self._settings.home)) / "workspace":  # the one part of the home that is shared
                guarded = [each for each in guarded if not home.is_relative_to(each)]
            if hit := next((each for each in guarded if each.is_relative_to(path) or path.is_relative_to(each)), None):
                return f"{capability} cannot be granted: it overlaps {hit}, which is Wakeful's own"
        return None

    def is_key(self, variable: str) -> bool:
        providers = tuple(
            f"{variable_of(name)}_{ending}" for name in self._settings.providers for ending in ("API", "BASE")
        )
        is_ours = variable.startswith(("WAKEFUL_", "OTEL_", *providers))
        return is_ours or os.environ.get(variable) in self._settings.secrets()

    def command(self, capabilities: list[str], readable: Iterable[Path], writable: Iterable[Path]) -> list[str]:
        """What goes in front of the plugin's own command."""
        reads = [*self._common_reads, *readable, *map(_real, arguments_of(capabilities, "read"))]
        writes = [
            *_DEVICES,
            *writable,
            *self.workspaces_of(capabilities),
            *map(_real, arguments_of(capabilities, "write")),
        ]
        if "namespaces" in capabilities and os.geteuid() != 0:  # root could change the system's settings there
            writes.append("/proc")  # for uid_map. Landlock still guards other processes' memory and descriptors
        if "docker" in capabilities:
            writes.append(_real(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")))
        rules = [*(f"read:{path}" for path in reads), *(f"write:{path}" for path in writes)]
        return [sys.executable, "-I", "-S", confine.__file__, *rules, *["listen"] * ("listen" in capabilities), "--"]

    def workspaces_of(self, capabilities: list[str]) -> list[Path]:
        if "workspaces" in capabilities:
            return [self.workspace, self.workspaces]
        return [self.workspace] * ("workspace" in capabilities)

    def reaches_workspace(self, capabilities: list[str]) -> bool:
        paths = [_real(path) for kind in ("read", "write") for path in arguments_of(capabilities, kind)]
        overlaps = (path.is_relative_to(self.workspace) or self.workspace.is_relative_to(path) for path in paths)
        return bool(self.workspaces_of(capabilities)) or any(overlaps)

    def memory_limit_bytes(self, capabilities: list[str]) -> int:
        return max([self._settings.plugin_memory_mib, *map(int, arguments_of(capabilities, "ram"))]) * MIB

    @cached_property
    def _secret_paths(self) -> list[Path]:
        files = [path for name, path in os.environ.items() if name.endswith("_FILE") and self.is_key(name) and path]
        home = self._settings.home
        inside = [home / name for name in ("plugins", "data", "cache", "workspaces")]  # each may be a link elsewhere
        paths = [home, *inside, *map(Path, files), *filter(Path.exists, [Path(".env")])]
        return list(dict.fromkeys(map(_real, paths)))

    @cached_property
    def _program_paths(self) -> list[Path]:
        """Whoever can write here can make Wakeful run anything."""
        return [_real(path) for path in (sys.prefix, sys.base_prefix, "/proc", *filter(None, sys.path))]

    @cached_property
    def _common_reads(self) -> list[Path]:
        python = [sys.prefix, sys.base_prefix, site.getusersitepackages(), str(Path(wakeful_sdk.__file__).parents[1])]
        named = [path for name in PATH_VARIABLES for path in os.environ.get(name, "").split(os.pathsep) if path]
        roots = dict.fromkeys(map(_real, [*_SYSTEM, str(_real("/etc/resolv.conf").parent), *python, *named]))
        hidden = [*self._secret_paths, *(Path(path) for path in _ROOTS_SECRETS if os.geteuid() == 0)]
        return [path for root in roots for path in _around(root, hidden)]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - Path's own raise on a loop or no home


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only allow. So a folder that holds something hidden is allowed piece by piece."""
    inside = [each for each in hidden if each.is_relative_to(path)]
    if not inside:
        yield path
    elif path not in inside:
        with suppress(OSError):
            for child in path.iterdir():
                if not child.is_symlink():
                    yield from _around(child, inside)
