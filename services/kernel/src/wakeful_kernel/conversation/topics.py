"""The named conversations that a person or a group has beside the main one."""

import unicodedata

from msgspec import Struct

from wakeful_common.errors import InvalidError
from wakeful_common.scopes import with_topic
from wakeful_kernel.state.records import Records

NAME_LIMIT_CHARS = 100


class Topic(Struct, frozen=True):
    audience: str
    name: str  # as it was first spelled


class Topics:
    """Knows each topic by its name, whatever the letter case."""

    def __init__(self, records: Records[Topic]) -> None:
        self._records = records

    def spelled(self, audience: str, name: str | None) -> str | None:
        """The name that this topic has, or would get. Raises InvalidError for one that no topic can have."""
        if name is None:
            return None
        name = unicodedata.normalize("NFC", name).strip(" ")
        has_controls = any(unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") for each in name)
        if not name.strip().strip(".") or len(name) > NAME_LIMIT_CHARS or has_controls or "/" in name:
            raise InvalidError(
                f"{name[:NAME_LIMIT_CHARS]!r} cannot be a topic's name. Use 1 to {NAME_LIMIT_CHARS} characters "
                "on one line, with no slash, and not dots alone."
            )
        known = self._records.get(_key(audience, name))
        return known.name if known else name

    def note_use(self, audience: str, name: str) -> None:
        if (key := _key(audience, name)) not in self._records:
            self._records.put(key, Topic(audience, name))

    def of(self, audience: str) -> list[Topic]:
        return [each for each in self._records.values() if each.audience == audience]


def _key(audience: str, name: str) -> str:
    return with_topic(audience, name.casefold())
