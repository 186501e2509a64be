"""Runs a plugin's file, and describes what goes wrong in it by file and line."""

import errno
import sys
import traceback
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path

from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._errors import NotConfiguredError, ToolError
from wakeful_sdk._helpers.text import decode_utf8, encodable

_MODULE_NAME = "wakeful_plugin"


def load_plugin(path: Path, name: str) -> Plugin:
    sys.dont_write_bytecode = True  # its folder is read-only
    aliases = [_MODULE_NAME]
    if path.name == "plugin.py" or path.stem != name:  # a lone calendar.py must not hide the module that it imports
        sys.path.insert(0, str(path.parent))
        aliases.append(path.stem)  # or `from plugin import plugin` in a sibling would run it a second time
    spec = spec_from_file_location(_MODULE_NAME, path, submodule_search_locations=[str(path.parent)])
    assert spec
    module = module_from_spec(spec)
    sys.modules.update(dict.fromkeys([*aliases, f"{_MODULE_NAME}.{path.stem}"], module))
    exec(compile(_read_source(path), path, "exec"), vars(module))

    plugins = {value for value in vars(module).values() if isinstance(value, Plugin)}
    if len(plugins) != 1:
        raise ValueError(f'{path.name} must make one Plugin, as in plugin = Plugin("name"), and makes {len(plugins)}')
    plugin = plugins.pop()
    if plugin.name != name:
        print(f"Plugin({plugin.name!r}) is known as {name!r}, after its file. Its data folder has that name too.")
        plugin.name = name
    return plugin


def _read_source(path: Path) -> str:
    data = path.read_bytes()
    try:
        return decode_source(data)  # honours a coding line
    except (SyntaxError, UnicodeDecodeError):
        return decode_utf8(data)  # whose error says what to do


def describe(error: BaseException, folder: Path) -> str:
    """One line, with the last place in the plugin's own code that the error passed through."""
    if isinstance(error, ToolError | NotConfiguredError):
        return encodable(str(error))
    text = f"{type(error).__name__}: {error}"
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(folder)]
    if own and not isinstance(error, SyntaxError):  # which names its own place
        text += f" ({Path(own[-1].filename).name}, line {own[-1].lineno})"
    if isinstance(error, PermissionError) and error.errno == errno.EACCES:
        text += "; outside its own folders, a plugin needs a capability in plugin.toml"
    return encodable(text)


_OWN_PACKAGES = ("wakeful_protocol", "wakeful_sdk._")


def print_own_frames(error: BaseException) -> None:
    """The SDK's frames, which lead up to the plugin's, would only be in its author's way."""
    frames = error.__traceback__
    while frames and str(frames.tb_frame.f_globals.get("__package__")).startswith(_OWN_PACKAGES):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
