"""The tools. Each works on bytes in memory and writes once, so a failure leaves the workspace as it was.

The modules that know a format import heavy libraries, so they are imported where they are used.
"""

from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, ToolError, Untrusted, require_libraries

from .files import SHEETS, TEXTS, File, explained, kind_of
from .values import Given

plugin = Plugin("editdoc")

require_libraries("docx", "markdown_it", "openpyxl", "pptx", install="wakeful[plugins]")

_Path = Annotated[str, Meta(description="Such as reports/may.docx, or /shared/may.docx for the household's")]
_Sheet = Annotated[str, Meta(description="A sheet's name; by default the first")]


@plugin.tool(guests=True, title="Create a document", effect="undoable", destinations=["path"])
def doc_create(path: _Path, content: str, overwrite: bool = False) -> str:
    """Create a Word document (docx), PowerPoint presentation (pptx), Excel spreadsheet (xlsx), csv, md or txt file.

    docx, pptx: content is Markdown, with ![](picture.png) from the workspace. Each # or ## heading starts a slide,
    and a paragraph starting "Notes:" is for its speaker. xlsx, csv: CSV text, or Markdown tables, each a sheet named
    by its heading. Formulas need doc_write_cells.
    """
    from .conversion import from_markdown

    with explained(path):
        _save_new(path, from_markdown(content, kind_of(path), plugin.workspace), overwrite)
    return f"Created {path}."


# The model may have written the document, so a link in it is not vouched for.
@plugin.tool(guests=True, title="Read a document", read_only=True, parallel=True, untrusted=True)
def doc_read(
    path: _Path,
    sheet: Annotated[str, Meta(description="A sheet's name; by default all")] = "",
    cells: Annotated[str, Meta(description="A range, such as A200:F400, B:D or 5:9")] = "",
) -> str:
    """Read a Word document, Excel spreadsheet, PowerPoint slides, csv, PDF or text file (also doc, xls, odt, epub)."""
    from . import conversion, grid

    with explained(path):
        file = conversion.readable(_open(path), plugin.workspace)
        if file.kind in SHEETS:
            return Untrusted(file.with_note(grid.show(conversion.sheets_of(file, sheet), cells)))
        if sheet or cells:
            raise ToolError(f"{path} is not a spreadsheet, so leave out sheet and cells")
        return Untrusted(file.with_note(conversion.text_of(file) or f"{path} has no text."))


@plugin.tool(guests=True, title="Edit a document", effect="undoable", destinations=["path"])
def doc_edit(
    path: _Path,
    old: Annotated[str, Meta(min_length=1, max_length=10_000, description="In docx and pptx: within one paragraph")],
    new: Annotated[str, Meta(max_length=50_000)],
    replace_all: bool = False,
) -> str:
    """Find and replace plain text in a Word document, PowerPoint slides, md or txt file, keeping its formatting."""
    from . import runs

    with explained(path):
        file = _open(path)
        if file.kind in TEXTS:
            text = file.text()
            old, new = file.saved.with_line_ends(old), file.saved.with_line_ends(new)
            data, count = file.encode(text.replace(old, new)), text.count(old)
        elif file.kind in ("docx", "pptx"):
            data, count = runs.replace(file, old, new)
        else:
            raise _wrong_tool(file)
        if not count:
            raise ToolError(f"that text is not in {path}. Copy it from doc_read, from one paragraph, without markup")
        if count > 1 and not replace_all:
            raise ToolError(f"that text is in {path} {count} times. Give more of it, or set replace_all")
        plugin.workspace.write(path, data)
    return file.with_note(f"Replaced {count} in {path}.")


@plugin.tool(guests=True, title="Add to a document", effect="undoable", destinations=["path"])
def doc_append(path: _Path, content: Annotated[str, Meta(description="Markdown, as for doc_create")]) -> str:
    """Add paragraphs, tables or slides to the end of a Word document, PowerPoint presentation, md or txt file."""
    from . import slides, word

    with explained(path):
        file = _open(path)
        if file.kind in TEXTS:
            text = file.text()
            gap = "\n" if text and not text.endswith(("\n", "\r")) else ""
            data = file.encode(text + file.saved.with_line_ends(gap + content))
        elif file.kind in ("docx", "pptx"):
            data = (word.write if file.kind == "docx" else slides.write)(content, plugin.workspace, file.data)
        else:
            raise _wrong_tool(file)
        plugin.workspace.write(path, data)
    return file.with_note(f"Added to {path}.")


@plugin.tool(guests=True, title="Change a spreadsheet", effect="undoable", destinations=["path"])
def doc_write_cells(
    path: _Path,
    rows: list[list[Given]],
    start: Annotated[str, Meta(description="The top left cell, such as B2; by default below the last row")] = "",
    sheet: _Sheet = "",
    new_sheet: bool = False,
) -> str:
    """Edit cells, or add rows or a sheet, in an Excel spreadsheet (xlsx) or csv file, keeping the rest as it is.

    null empties a cell. "-3.50" becomes a number and "2026-05-31" a date, unless given as {"text": "-3.50"}.
    Only {"formula": "=SUM(A1:A9)"} is a formula.
    """
    from . import delimited, grid, sheet_patch

    grid.check_block(rows)
    corner = grid.position_of(start) if start else None
    with explained(path):
        file = _open(path)
        if file.kind == "xlsx":
            data, report = sheet_patch.write_cells(file, rows, corner, sheet, new_sheet)
        elif file.kind not in SHEETS:
            raise _wrong_tool(file)
        elif new_sheet:
            raise ToolError(f"{path} can hold only one sheet; doc_convert it to xlsx first")
        else:
            data, report = delimited.write_cells(file, rows, corner)
        plugin.workspace.write(path, data)
    return file.with_note(report)


@plugin.tool(guests=True, title="Convert a document", effect="undoable", destinations=["to"], timeout_s=200)
def doc_convert(
    path: _Path,
    to: Annotated[str, Meta(description="The new file, such as reports/may.pdf")],
    sheet: Annotated[str, Meta(description="The one sheet to put in a csv or md file")] = "",
    overwrite: bool = False,
) -> str:
    """Convert or export a document, spreadsheet or slides: PDF, docx, xlsx, pptx, csv, md, html, doc, xls, odt, ods.

    From xlsx to xlsx makes a copy with its formulas calculated.
    """
    from .conversion import convert

    with explained(path):
        if plugin.workspace.path(to) == plugin.workspace.path(path):
            raise ToolError("give the new file another name than the original's")
        _check_new(to, overwrite)
        file = _open(path)
        _save_new(to, convert(file, kind_of(to), plugin.workspace, sheet).data, overwrite)
    return file.with_note(f"Converted {path} to {to}.")


def _open(path: str) -> File:
    return File(path, kind_of(path), plugin.workspace.read(path)).checked()


def _check_new(path: str, overwrite: bool) -> None:
    if path.lower().endswith(".xlsm"):  # Excel would refuse to open it
        raise ToolError("a new workbook has no macros, so its name must end in .xlsx")
    if not overwrite and plugin.workspace.path(path).exists():
        raise ToolError(f"{path} already exists. Choose another name, or set overwrite to replace it")


def _save_new(path: str, data: bytes, overwrite: bool) -> None:
    _check_new(path, overwrite)
    plugin.workspace.write(path, data)


def _wrong_tool(file: File) -> ToolError:
    if file.kind in SHEETS:
        return ToolError(f"{file.name} is a spreadsheet: use doc_write_cells")
    if file.kind in ("docx", "pptx", *TEXTS):
        return ToolError(f"{file.name} is not a spreadsheet: use doc_edit or doc_append")
    return ToolError(f"{file.kind} files cannot be edited; doc_convert it to docx, xlsx, pptx or md first")
