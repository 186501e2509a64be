"""`install` and `remove`."""

import re
import string
import sys
from pathlib import Path
from urllib.parse import quote

from wakeful_cli.plugins.api import PluginApi
from wakeful_cli.plugins.grants import seek_consent
from wakeful_cli.plugins.status import command_for, report, require_loaded
from wakeful_cli.screen import one_line, show
from wakeful_common.errors import InvalidError
from wakeful_common.messages import PluginState
from wakeful_protocol.package import PACKED_LIMIT_BYTES, PackageError, build, check_packed_size


async def install_plugin(api: PluginApi, source: str, sha256: str | None, is_agreed: bool) -> None:
    state = await _send(api, source, sha256)
    if state.origin == "dropped":  # so this is the other plugin's state, and a grant would go to that one
        show(
            f"Installed {state.name}, but it is not in use: one of that name in the plugins folder shadows it.",
            f"`{command_for(state, 'remove')}` puts that one aside.",
        )
        return
    require_loaded(state)
    show(f"Installed {state.name} {state.version}".rstrip() + ".")
    report(await seek_consent(api, state, is_agreed))


async def remove_plugin(api: PluginApi, name: str, purge: bool) -> None:
    state = await api.state(name)
    await api.remove(name, purge)
    show(
        f"Removed {name}, with its data and settings." if purge else f"Removed {name}. Its data and settings are kept."
    )
    if state.origin == "dropped":
        show("Its code is still in the plugins folder, under a name that starts with _removed.")
    if successor := await api.find(name):
        show(f"The {successor.origin} plugin of that name takes its place.")


async def _send(api: PluginApi, source: str, sha256: str | None) -> PluginState:
    if url := re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)(://.*)", source, re.DOTALL):
        if (scheme := url[1].lower()) not in ("http", "https"):
            raise InvalidError("A package comes only from an http or https URL.")
        return await api.download(scheme + quote(url[2], string.punctuation, errors="replace"), sha256)
    try:
        package = _package_from(source)
        check_packed_size(len(package))
    except OSError as error:
        raise InvalidError(f"{source!r} cannot be read: {error.strerror}.") from None
    except PackageError as error:
        raise InvalidError(f"Nothing was installed: {one_line(str(error))}") from None
    return await api.upload(package, sha256)


def _package_from(source: str) -> bytes:
    if source == "-":
        return sys.stdin.buffer.read(PACKED_LIMIT_BYTES + 1)
    if (path := Path(source)).is_dir() or path.suffix in (".py", ".lua"):
        return build(path).data
    with path.open("rb") as file:
        return file.read(PACKED_LIMIT_BYTES + 1)
