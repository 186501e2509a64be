"""How a plugin's process is started and ended, and where it finds the workspaces."""

import hashlib
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wakeful_protocol.wire import DATA_DIR_VARIABLE, WORKSPACE_VARIABLE, WORKSPACES_VARIABLE

SHARED_FOLDER = "shared"  # within the folder of the workspaces
SHARED_PATH = "/shared"  # as tools name it. It is absolute, so that it hides no folder of anyone's
SCRIPT_SUFFIXES = (".py", ".lua")
PATH_VARIABLES = ("PYTHONPATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")
_PASSED_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "TZ", *PATH_VARIABLES),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


def arguments_of(capabilities: Iterable[str], kind: str) -> list[str]:
    return [each.removeprefix(f"{kind}:") for each in capabilities if each.startswith(f"{kind}:")]


def command_for(entry: Path) -> list[str]:
    runner = [sys.executable, "-P", "-m", "wakeful_sdk._runtime.runner"] if entry.suffix in SCRIPT_SUFFIXES else []
    return [*runner, str(entry)]


def guests_folder(user: str) -> str:
    """Within the folder of the workspaces. A name may hold any character, so it is hashed."""
    return f"guests/{hashlib.sha256(user.encode()).hexdigest()[:32]}/files"


def located(name: str, own: Path, shared: Path | None) -> Path:
    """Where a name that a tool was given points, before links are followed."""
    path = own / name
    if shared and path.is_relative_to(SHARED_PATH) and not path.is_relative_to(own):
        return path if path.is_relative_to(shared) else shared / path.relative_to(SHARED_PATH)
    return path


def environment_for(
    capabilities: list[str], data: Path, temporary: Path, workspace: Path, workspaces: Path
) -> dict[str, str]:
    names = [*_PASSED_VARIABLES, *arguments_of(capabilities, "env"), *["DOCKER_HOST"] * ("docker" in capabilities)]
    own = {DATA_DIR_VARIABLE: str(data), "HOME": str(data), "TMPDIR": str(temporary), "PYTHONUTF8": "1"}
    if "workspace" in capabilities or "workspaces" in capabilities:
        own[WORKSPACE_VARIABLE] = str(workspace)
    if "workspaces" in capabilities:
        own[WORKSPACES_VARIABLE] = str(workspaces)
    return {name: os.environ[name] for name in names if name in os.environ} | own


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def exit_cause(return_code: int) -> str:
    if return_code >= 0:
        return f"it exited with code {return_code}"
    return f"it was killed by signal {-return_code} ({signal.strsignal(-return_code)})"
