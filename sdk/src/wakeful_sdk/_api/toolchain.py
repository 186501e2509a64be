"""`wakeful plugin new`, `build`, `test` and `install`, for a plugin that makes plugins."""

import hashlib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wakeful_protocol import wire
from wakeful_protocol.media import Media
from wakeful_protocol.types import Outcome
from wakeful_sdk._api.host import Host
from wakeful_sdk._api.link import Pending


class Package(Struct, frozen=True, kw_only=True):
    """A `.hmap` file as `data`, and what it declares. The same files give the same `sha256`.

    `advice` says which capability its source seems to need, and its manifest does not declare.
    """

    name: str
    capabilities: list[str]
    dependencies: list[str]
    files: list[str]
    sha256: str
    data: bytes
    advice: str | None = None


class Toolchain:
    """`plugin.toolchain`. Testing and installing need the `plugins` capability, and the owner's own call."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def scaffold(self, name: str, language: Literal["python", "lua"] = "python") -> dict[str, str]:
        """The texts that a new plugin starts with, by file name. An illegal name raises ValueError."""
        from wakeful_sdk._api.scaffold import starter_files

        return starter_files(name, language)

    def build(self, folder: Path) -> Package:
        """Pack a plugin's folder. Raises ValueError, with the cause."""
        from wakeful_protocol.package import PackageError, build

        try:
            name, manifest, files, data, advice = build(folder)
        except PackageError as error:
            raise ValueError(str(error)) from None
        return Package(
            name=name,
            capabilities=manifest.capabilities,
            dependencies=manifest.dependencies,
            files=files,
            sha256=hashlib.sha256(data).hexdigest(),
            data=data,
            advice=advice,
        )

    def test(self, package: Package) -> Pending[Outcome]:
        """Load it and run its tests, in a sandbox of their own that has no capabilities."""
        request = wire.PackageRequest(Media(package.data))
        return self._host.request(wire.TEST_PACKAGE, request, lambda body: body.read(Outcome))

    def install(self, package: Package) -> Pending[Outcome]:
        """It grants nothing. A name raises `PermissionError` if a plugin has it that this one did not install."""
        request = wire.PackageRequest(Media(package.data))
        return self._host.request(wire.INSTALL_PACKAGE, request, lambda body: body.read(Outcome))
