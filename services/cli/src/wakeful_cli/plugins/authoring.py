"""`new` and `build`."""

import hashlib
import re
import shlex
from pathlib import Path
from typing import Literal

from wakeful_cli.screen import one_line, show
from wakeful_common.errors import ConflictError, InvalidError
from wakeful_protocol.package import SUFFIX, Package, PackageError, build
from wakeful_sdk import Plugin


def start_plugin(folder: Path, language: Literal["python", "lua"]) -> None:
    name = folder.absolute().name
    try:
        files = Plugin(name).toolchain.scaffold(name, language)
    except ValueError as rule:
        raise InvalidError(f"{name!r} cannot be the name: {rule}.") from None
    try:
        if folder.exists() and (not folder.is_dir() or any(not each.name.startswith(".") for each in folder.iterdir())):
            raise ConflictError(f"{folder} exists already. Choose another name, or an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text, "utf-8")
    except OSError as error:
        raise InvalidError(f"{folder} cannot be made: {error.strerror}.") from None
    place = shlex.quote(str(folder))
    show(f"Made {', '.join(str(folder / file) for file in files)}. Next:")
    show(f"  wakeful plugin test {place}", f"  wakeful plugin install {place}")


def write_package(source: Path, output: Path) -> None:
    try:
        package = build(source)
        if output.suffix != SUFFIX:
            output /= _file_name_of(package)
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(package.data)
    except PackageError as error:
        raise InvalidError(one_line(str(error))) from None
    except OSError as error:
        raise InvalidError(f"{output} cannot be written: {error.strerror}.") from None
    if package.advice:
        show(package.advice)
    show(f"Built {output}: {len(package.files):,} files, {len(package.data):,} bytes.")
    show(f"SHA-256: {hashlib.sha256(package.data).hexdigest()}")


def _file_name_of(package: Package) -> str:
    version = re.sub(r"[^\w.+-]", "_", package.manifest.version[:40])  # it is free text, and could hold a path
    return f"{package.name}-{version}{SUFFIX}" if version else f"{package.name}{SUFFIX}"
