"""The lists on disk. Each change is one transaction, so people who edit at once lose nothing."""

import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from wakeful_sdk import ToolError

LIST_LIMIT, ITEM_LIMIT, TICKED_LIMIT = 100, 500, 20
_TABLE = """CREATE TABLE IF NOT EXISTS items (
    list_key TEXT, key TEXT, list TEXT, text TEXT, is_ticked INTEGER, PRIMARY KEY (list_key, key)
)"""
_WORDS_FOR_LIST = (" list", "清单", "列表")
SHOPPING = "shopping"
_NAMES_FOR_SHOPPING = ("", "list", "grocery", "groceries", "购物")


class SharedList(Struct):
    name: str
    items: list[str]
    ticked: list[str]  # the latest, so that a mistake can be taken back


def key_of(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def list_key_of(name: str) -> str:
    """People and models name one list in several ways, such as "Shopping" and "the shopping list"."""
    key = key_of(name.replace("_", " ")).removeprefix("the ")
    for word in _WORDS_FOR_LIST:
        key = key.removesuffix(word)
    return SHOPPING if key in _NAMES_FOR_SHOPPING else key


class Store:
    """Reads and changes the lists. A list exists while it has an item, and holds each text once."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "lists.sqlite"

    def all(self) -> dict[str, SharedList]:
        """By key."""
        if not self._path.exists():  # a home that has only been started holds no files, and can be restored into
            return {}
        with self._transaction() as database:
            return _read(database)

    def add(self, name: str, texts: list[str]) -> SharedList:
        items = {key_of(text): " ".join(text.split()) for text in texts if text.strip()}
        if not items:
            raise ToolError("there is nothing to add")
        with self._transaction() as database:
            known = _read(database).get(list_key := list_key_of(name))
            name = known.name if known else SHOPPING if list_key == SHOPPING else name.strip()
            waiting = set(map(key_of, known.items if known else []))
            _put(database, name, [text for key, text in items.items() if key not in waiting], is_ticked=False)
            if len(lists := _read(database)) > LIST_LIMIT:
                raise ToolError(f"there can be {LIST_LIMIT} lists, so delete one on the Lists page first")
            if len(lists[list_key].items) > ITEM_LIMIT:
                raise ToolError(f"a list can have {ITEM_LIMIT} items, so tick some off first")
            return lists[list_key]

    def tick(self, name: str, texts: list[str]) -> tuple[SharedList, list[str]]:
        """Also gives those of the texts that are not on the list."""
        with self._transaction() as database:
            known = named(_read(database), name)
            items = {key_of(text): text for text in [*known.ticked, *known.items]}
            _put(database, known.name, [items[key] for key in map(key_of, texts) if key in items], is_ticked=True)
            database.execute(
                "DELETE FROM items WHERE rowid IN "
                "(SELECT rowid FROM items WHERE list_key = ? AND is_ticked ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (list_key_of(name), TICKED_LIMIT),
            )
            return named(_read(database), name), [text for text in texts if key_of(text) not in items]

    def delete(self, name: str) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM items WHERE list_key = ?", (list_key_of(name),))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, isolation_level=None, timeout=30)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(_TABLE)
            yield database


def named(lists: dict[str, SharedList], name: str) -> SharedList:
    if found := lists.get(list_key_of(name)):
        return found
    others = ", ".join(each.name for each in lists.values())
    raise ToolError(
        f"there is no list named {name!r}. " + (f"The lists are: {others}." if lists else "There are none.")
    )


def _read(database: sqlite3.Connection) -> dict[str, SharedList]:
    lists: dict[str, SharedList] = {}
    rows = database.execute("SELECT list_key, list, text, is_ticked FROM items ORDER BY list_key, rowid")
    for list_key, name, text, is_ticked in rows:
        own = lists.setdefault(list_key, SharedList(name, [], []))
        (own.ticked if is_ticked else own.items).append(text)
    return lists


def _put(database: sqlite3.Connection, name: str, texts: list[str], is_ticked: bool) -> None:
    """Each goes to the end."""
    rows = [(list_key_of(name), key_of(text), name, text, is_ticked) for text in texts]
    database.executemany("REPLACE INTO items VALUES (?, ?, ?, ?, ?)", rows)
