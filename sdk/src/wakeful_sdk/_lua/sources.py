"""Finds and reads a plugin's Lua files."""

import re
from pathlib import Path

from msgspec import Struct

from wakeful_sdk._helpers.text import decode_utf8
from wakeful_sdk._lua.checks import Operations


class LuaFile(Struct):
    file: str
    text: str


class SourceOperations:
    """Reads a script and the modules that it requires from the plugin's folder."""

    def __init__(self, main: Path) -> None:
        self._main, self._folder = main, main.parent
        self.operations: Operations = {"load": self._read_main, "require": self._read_module}

    def _read_main(self) -> LuaFile:
        return self._read(self._main.name)

    def _read_module(self, name: str) -> LuaFile:
        if not re.fullmatch(r"[\w-]+([./][\w-]+)*", name):
            raise ValueError(f"{name!r} is not a module's name, such as 'words' or 'lib.words'")
        stem = name.replace(".", "/")
        for file in (f"{stem}.lua", f"{stem}/init.lua"):
            if (self._folder / file).is_file():
                return self._read(file)
        raise ValueError(f"there is no {stem}.lua or {stem}/init.lua beside {self._main.name}")

    def _read(self, file: str) -> LuaFile:
        try:
            text = decode_utf8((self._folder / file).read_bytes())
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        return LuaFile(file, f"--{text}" if text.startswith("#!") else text)
