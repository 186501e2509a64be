"""An Office file as a zip of XML parts. A part that is not edited is saved byte for byte."""

import io
import posixpath
import zipfile
from typing import Any, TypeAlias
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped]

from wakeful_sdk import ToolError

Element: TypeAlias = Any  # lxml has no types

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # a second copy, for old programs
KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


def add_child(parent: Element, tag: str, /, **attributes: str) -> Element:
    """In the parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Package:
    """An open Office file, whose parts can be read and edited."""

    def __init__(self, data: bytes) -> None:
        archive = zipfile.ZipFile(io.BytesIO(data))
        self.parts = {name: archive.read(name) for name in archive.namelist()}
        self._trees: dict[str, Element] = {}
        self._edited: set[str] = set()
        if not (mains := self.related("", "officeDocument")):
            raise ToolError("this file is damaged, or is Strict Open XML; save it again in the ordinary format")
        [self.main] = mains.values()

    def read(self, name: str) -> Element:
        if name not in self._trees:
            self._trees[name] = etree.fromstring(self.parts[name], etree.XMLParser(resolve_entities=False))
        return self._trees[name]

    def edit(self, name: str) -> Element:
        self._edited.add(name)
        return self.read(name)

    def related(self, name: str, *kinds: str) -> dict[str, str]:
        """The parts or addresses of these kinds that a part refers to, by their ids."""
        if self.relations_of(name) not in self.parts:
            return {}
        found = {}
        for relation in self.read(self.relations_of(name)):
            if relation.get("Type") in [f"{RELATIONS}/{kind}" for kind in kinds]:
                target = relation.get("Target")
                if relation.get("TargetMode") != "External":
                    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(target))).lstrip("/")
                found[relation.get("Id")] = target
        return found

    @staticmethod
    def relations_of(name: str) -> str:
        return posixpath.join(posixpath.dirname(name), "_rels", f"{posixpath.basename(name)}.rels")

    def add(self, name: str, data: bytes, kind: str, content_type: str) -> str:
        """A part of the main one. Gives its id."""
        self.parts[name] = data
        add_child(self.edit("[Content_Types].xml"), "Override", PartName=f"/{name}", ContentType=content_type)
        relations = self.edit(self.relations_of(self.main))
        id = min({f"rId{number + 1}" for number in range(len(relations) + 1)} - {each.get("Id") for each in relations})
        add_child(relations, "Relationship", Id=id, Type=f"{RELATIONS}/{kind}", Target=f"/{name}")
        return id

    def remove(self, kind: str) -> None:
        """The main part's parts of this kind."""
        for id, name in self.related(self.main, kind).items():
            self.parts.pop(name, None)
            for index in map(self.edit, ("[Content_Types].xml", self.relations_of(self.main))):
                index[:] = [each for each in index if each.get("Id") != id and each.get("PartName") != f"/{name}"]

    def save(self) -> bytes:
        for name in self._edited:
            self.parts[name] = etree.tostring(self._trees[name], encoding="UTF-8", standalone=True)
        with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in self.parts.items():
                archive.writestr(name, data)
        return saved.getvalue()
