"""Sheets, whatever file they came from: addresses, ranges, and how they are shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

from wakeful_sdk import ToolError

from .markdown import table_of
from .values import Cell, Given

Position = tuple[int, int]  # row and column, from 1

CELL_LIMIT = 1_000_000
_LAST_ROW, _LAST_COLUMN = 1_048_576, 16_384
_WRITE_LIMIT_CELLS = 50_000
_SHOWN_ROWS, _SHOWN_COLUMNS = 200, 50


@dataclass
class Sheet:
    """A sheet's name and its cells, by position."""

    name: str
    cells: dict[Position, Cell] = field(default_factory=dict)
    remark: str = ""

    def put(self, position: Position, cell: Cell) -> None:
        if cell.value is not None or cell.formula:
            self.cells[position] = cell
        if len(self.cells) > CELL_LIMIT:
            raise ToolError(f"{self.name} has over {CELL_LIMIT:,} cells, which is the limit")

    @property
    def end(self) -> Position:
        return max((row for row, _ in self.cells), default=0), max((column for _, column in self.cells), default=0)

    def rows(self) -> list[list[Cell]]:
        """For a format without formulas."""
        height, width = self.end
        if height * width > 5 * CELL_LIMIT:
            raise ToolError(f"{self.name} reaches {address_of(self.end)}, which is over {5 * CELL_LIMIT:,} cells")
        for position, cell in self.cells.items():
            if cell.value is None:
                raise ToolError(
                    f"the formula in {address_of(position)} has not been calculated. doc_convert the workbook "
                    "to another xlsx file, which calculates it, and convert that"
                )
        empty = Cell()
        return [[self.cells.get((row + 1, column + 1), empty) for column in range(width)] for row in range(height)]


@dataclass(frozen=True)
class Range:
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "Range":
        try:
            left, top, right, bottom = range_boundaries(text.strip().upper())
        except ValueError:
            raise ToolError(f"{text[:50]!r} is not a range such as A1:F200, B:D or 5:9") from None
        return cls(top or 1, left or 1, bottom or _LAST_ROW, right or _LAST_COLUMN)

    def __contains__(self, position: Position) -> bool:
        return self.top <= position[0] <= self.bottom and self.left <= position[1] <= self.right

    def __str__(self) -> str:
        return f"{address_of((self.top, self.left))}:{address_of((self.bottom, self.right))}"

    @classmethod
    def around(cls, positions: Iterable[Position]) -> "Range":
        rows, columns = zip(*positions, strict=True)
        return cls(min(rows), min(columns), max(rows), max(columns))


def address_of(position: Position) -> str:
    return f"{get_column_letter(position[1])}{position[0]}"


def position_of(address: str) -> Position:
    if not (found := re.fullmatch(r"\$?([A-Z]{1,3})\$?([1-9][0-9]{0,6})", address.strip().upper())):
        raise ToolError(f"{address[:50]!r} is not one cell's address, such as B2")
    return int(found[2]), column_index_from_string(found[1])


def check_block(rows: list[list[Given]]) -> None:
    if not 0 < sum(map(len, rows)) <= _WRITE_LIMIT_CELLS:
        raise ToolError(f"give 1 to {_WRITE_LIMIT_CELLS:,} cells")


def placed(rows: list[list[Given]], corner: Position) -> Iterator[tuple[Position, Given]]:
    for row, values in enumerate(rows, corner[0]):
        for column, given in enumerate(values, corner[1]):
            if row > _LAST_ROW or column > _LAST_COLUMN:
                raise ToolError(f"a sheet ends at {address_of((_LAST_ROW, _LAST_COLUMN))}")
            yield (row, column), given


def name_among(names: Sequence[str], wanted: str) -> str:
    for name in names:
        if name.casefold().strip() == wanted.casefold().strip():
            return name
    raise ToolError(f"there is no sheet {wanted[:50]!r}; the sheets are {', '.join(names)}")


def show(sheets: Iterable[Sheet], cells: str) -> str:
    wanted = Range.parse(cells or f"1:{_LAST_ROW}")
    return "\n\n".join(_show(sheet, wanted) for sheet in sheets)


def _show(sheet: Sheet, wanted: Range) -> str:
    extent = str(Range.around(sheet.cells)) if sheet.cells else "empty"
    title = f"## {sheet.name} ({', '.join(filter(None, [extent, sheet.remark]))})"
    if not (inside := [position for position in sheet.cells if position in wanted]):
        return title + "\nNothing is in that range." * bool(sheet.cells)
    rows = sorted({row for row, _ in inside})[:_SHOWN_ROWS]
    columns = sorted({column for _, column in inside})[:_SHOWN_COLUMNS]
    body = [[str(row), *(_shown(sheet.cells.get((row, column), Cell())) for column in columns)] for row in rows]
    shown = Range(rows[0], columns[0], rows[-1], columns[-1])
    if any(position not in shown for position in inside):
        title += f"\nOnly {shown} is shown. Ask for the rest with `cells`."
    return f"{title}\n{table_of([['', *map(get_column_letter, columns)], *body])}"


def _shown(cell: Cell) -> str:
    if not cell.formula:
        return cell.text()
    return f"{'(not calculated yet)' if cell.value is None else cell.text()} {{{cell.formula}}}"
