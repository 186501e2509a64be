"""`.hmap` packages: a zip of a plugin's files, with an index that names the plugin and holds each file's SHA-256."""

from wakeful_protocol.package.packing import Package, build
from wakeful_protocol.package.rules import INDEX, PACKED_LIMIT_BYTES, SUFFIX, PackageError, check_packed_size
from wakeful_protocol.package.unpacking import unpack

__all__ = ["INDEX", "PACKED_LIMIT_BYTES", "SUFFIX", "Package", "PackageError", "build", "check_packed_size", "unpack"]
