"""The tools, and the routes behind the Lists page."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from wakeful_sdk import Plugin, Request, Response, ToolError

from .store import ITEM_LIMIT, SHOPPING, SharedList, Store, named

_Name = Annotated[str, Meta(max_length=100, description="The list's name")]
_Items = Annotated[
    list[Annotated[str, Meta(max_length=500)]], Meta(max_length=ITEM_LIMIT, description="One thing each, such as milk")
]

plugin = Plugin("lists")
store = Store(plugin.data_dir)


# Like a shared note, an item is read by everyone, and later by their agents.
@plugin.tool(title="Add to a shared list", effect="shapes", guests=True, household=True, quick=True, no_memory=True)
def list_add(items: _Items, list: _Name = SHOPPING) -> str:
    """Add or put things to buy on the shopping list, or another shared list. 添加到购物清单、待办列表、要买东西。"""
    return f"Added. {_line(store.add(list, items))}"


@plugin.tool(title="Tick off a shared list", effect="undoable", guests=True, household=True, quick=True, no_memory=True)
def list_tick(items: _Items, list: _Name = SHOPPING) -> str:
    """Tick off or remove what is bought or done, from the shopping list or another. 从购物清单划掉、删除、买好了。"""
    left, unknown = store.tick(list, items)
    if unknown:
        raise ToolError(f"not on the list in those words: {'; '.join(unknown)}. Any others are ticked. {_line(left)}")
    return f"Ticked off. {_line(left)}"


@plugin.tool(title="Show the shared lists", read_only=True, parallel=True, guests=True, household=True, no_memory=True)
def list_show(list: _Name = "") -> str:
    """Show or read what is on the shopping list or another shared list. With no name, all. 查看购物清单、待办列表。"""
    lists = store.all()
    return "\n".join(map(_line, [named(lists, list)] if list.strip() else lists.values())) or "There are no lists yet."


def _line(shared: SharedList) -> str:
    return f"The list {shared.name!r} " + (f"has: {'; '.join(shared.items)}" if shared.items else "is empty.")


class Edit(Struct, forbid_unknown_fields=True):
    action: Literal["add", "tick", "delete"]
    list: _Name
    items: _Items = []


@plugin.route("GET", "/", guests=True)
def everything(_: Request) -> object:
    return {"lists": [*store.all().values()]}


@plugin.route("POST", "/", guests=True)
def edit(request: Request) -> object:
    try:
        asked = msgspec.json.decode(request.body, type=Edit)
        if asked.action == "delete":
            store.delete(asked.list)
        else:
            (store.add if asked.action == "add" else store.tick)(asked.list, asked.items)
    except (ValueError, msgspec.DecodeError, ToolError) as error:
        problem = {"error": {"code": "invalid", "message": f"The list was not changed: {error}"}}
        return Response(msgspec.json.encode(problem), 400, "application/json")
    return everything(request)
