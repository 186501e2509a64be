"""The commands and their options. Each imports what it needs when it runs."""

import io
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeful_cli.failures import command_settings

if TYPE_CHECKING:
    from wakeful_cli.memory.api import MemoryApi

memory_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Import, export, search and edit memory.")

_User = Annotated[str | None, typer.Option(metavar="NAME", help="This guest's memory, not the owner's.")]
_Group = Annotated[str | None, typer.Option(metavar="NAME", help="This group's memory.")]
_Shared = Annotated[bool, typer.Option("--shared", help="The household's memory, which everyone recalls.")]


def _with_api(
    user: str | None, group: str | None, shared: bool, work: Callable[["MemoryApi"], Awaitable[None]]
) -> None:
    from wakeful_cli.client import with_client
    from wakeful_cli.memory.api import MemoryApi

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell must not end an import
        sys.stdout.reconfigure(errors="backslashreplace")
    with command_settings() as settings:
        with_client(settings, lambda client: work(MemoryApi(client, user, group, shared)))


@memory_app.command("import")
def import_(
    # Unchecked, so that one unreadable file does not stop the rest.
    paths: Annotated[list[Path], typer.Argument(readable=False, help="Files, folders, or an export.")],
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Remember text, Markdown, PDF, docx, JSON Lines and pictures, or restore an export."""
    from wakeful_cli.memory.importing import import_paths

    _with_api(user, group, shared, lambda api: import_paths(api, paths))


@memory_app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Write all of one memory as Markdown and media files, which `import` restores."""
    from wakeful_cli.memory.exporting import export_to

    _with_api(user, group, shared, lambda api: export_to(api, folder))


@memory_app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="What to look for.")],
    limit: Annotated[int, typer.Option(min=1, max=100, help="The most memories to show.")] = 10,
    pictures: Annotated[bool, typer.Option("--pictures", help="Find pictures by what they show.")] = False,
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Show the memories that match best, with their ids."""
    from wakeful_cli.memory.editing import show_matches

    _with_api(user, group, shared, lambda api: show_matches(api, " ".join(query), limit, pictures))


@memory_app.command()
def remember(
    text: Annotated[list[str], typer.Argument(help="What to remember.")],
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Store a note, and print its id."""
    from wakeful_cli.memory.editing import remember_note

    _with_api(user, group, shared, lambda api: remember_note(api, " ".join(text)))


@memory_app.command()
def correct(
    id: Annotated[str, typer.Argument(help="The memory's id, as `wakeful memory search` shows it.")],
    text: Annotated[list[str], typer.Argument(help="What is right.")],
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Replace a memory's text. What was distilled from the old text is forgotten."""
    from wakeful_cli.memory.editing import correct_memory

    _with_api(user, group, shared, lambda api: correct_memory(api, id, " ".join(text)))


@memory_app.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids, as `wakeful memory search` shows them.")] = None,
    source: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", readable=False, help="All that was imported from this file. May be repeated."),
    ] = None,
    user: _User = None,
    group: _Group = None,
    shared: _Shared = False,
) -> None:
    """Forget memories for good, in every tier."""
    from wakeful_cli.memory.editing import forget_memories

    _with_api(user, group, shared, lambda api: forget_memories(api, ids or [], source or []))
