"""CSV as spreadsheets save it. An edit writes only the rows that it touches, in the file's own dialect."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from wakeful_sdk import ToolError

from .files import File
from .grid import CELL_LIMIT, Position, Range, Sheet, placed
from .values import FORMULA_STARTS, Cell, Given, cell_of, parse

_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}  # on a tie, commas are likelier to be text
_SAMPLE_ROWS = 500
_SIGNED_NUMBER = re.compile(r"-[0-9.,]*[0-9]([eE][-+]?[0-9]+)?%?")
_WITH_COMMA = re.compile(r"-?[0-9]+([.\s][0-9]{3})*,[0-9]+%?")
_WITH_POINT = re.compile(r"-?[0-9]+(,[0-9]{3})*\.[0-9]+%?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Table:
    """A parsed CSV file and its dialect.

    `rows[n]` is what `records[n]` says, and `records[n]` is as in the file, with its quotes and line end.
    """

    def __init__(self, file: File) -> None:
        self.name, text = file.name, file.text()
        declared = re.match(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', text, re.IGNORECASE)
        self.preamble = declared[0] if declared else ""
        lines = io.StringIO(text.removeprefix(self.preamble), newline="").readlines()
        self.delimiter = declared[1] if declared else "\t" if file.kind == "tsv" else _delimiter_of(lines)
        self.rows: list[list[str]] = []
        self.records: list[str] = []
        is_spaced = f'{self.delimiter} "' in text and f'{self.delimiter}"' not in text  # as in: 1, "a, b"
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=is_spaced, strict=True)
        done = cells = 0
        try:
            for row in reader:
                self.rows.append(row)
                self.records.append("".join(lines[done : reader.line_num]))
                done, cells = reader.line_num, cells + (len(row) or 1)
                if cells > CELL_LIMIT:
                    raise ToolError(f"{file.name} has over {CELL_LIMIT:,} cells, which is the limit")
        except csv.Error as error:
            line = done + 1 + bool(declared)
            raise ToolError(f"{file.name}, line {line}: a quotation mark is unclosed or astray ({error})") from None
        self.decimal_mark = self._decimal_mark()

    def sheet(self, *, typed: bool) -> Sheet:
        remark = f"separated by {_DELIMITERS.get(self.delimiter, self.delimiter)}"
        sheet = Sheet(self.name, remark=remark + ", decimal commas" * (self.decimal_mark == ","))
        for row, fields in enumerate(self.rows, 1):
            for column, text in enumerate(fields, 1):
                if typed and text.startswith("'") and _is_dangerous(text[1:]):
                    text = text[1:]
                sheet.put((row, column), parse(text, self.decimal_mark) if typed else Cell(text or None))
        return sheet

    def _decimal_mark(self) -> str:
        sample = [text.strip() for row in self.rows[:_SAMPLE_ROWS] for text in row]
        telling = [text for text in sample if not _MAYBE_THOUSANDS.fullmatch(text)]
        commas, points = (sum(bool(mark.fullmatch(text)) for text in telling) for mark in (_WITH_COMMA, _WITH_POINT))
        return "," if commas > points or (commas == points and self.delimiter == ";") else "."


def _delimiter_of(lines: list[str]) -> str:
    """The one that gives the most rows of one width, so that titles and footnotes do not count."""

    def agreement(delimiter: str) -> int:
        widths = Counter[int]()
        with suppress(csv.Error):
            widths.update(len(row) for row in islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    sample = [line.strip() for line in lines[:_SAMPLE_ROWS] if line.strip()]
    best = max(_DELIMITERS, key=agreement)
    if not agreement(best):
        return ","
    if best == "," and "," not in sample[0] and all(re.fullmatch(r"-?[0-9.]+(,[0-9]+)?", line) for line in sample[1:]):
        return ";"  # one column of numbers with decimal commas
    is_stray = agreement(best) == 1 and len(sample) > 2 and best in ";|" and best not in sample[0]
    return "," if is_stray else best


def _is_dangerous(text: str) -> bool:
    return text.lstrip().startswith(FORMULA_STARTS) and text != "-" and not _SIGNED_NUMBER.fullmatch(text.strip())


def _field_of(cell: Cell, decimal_mark: str = ".") -> str:
    text = cell.text(decimal_mark)
    return f"'{text}" if _is_dangerous(text) else text


def _record_of(fields: list[str], delimiter: str, line_end: str, *, quote_all: bool = False) -> str:
    record = io.StringIO()
    csv.writer(record, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(fields)
    return record.getvalue().removesuffix("\r\n") + line_end


def write(sheet: Sheet, kind: str) -> bytes:
    """With a byte order mark if it needs one: Excel takes a file without for the local code page."""
    delimiter = "\t" if kind == "tsv" else ","
    text = "".join(_record_of([_field_of(cell) for cell in row], delimiter, "\r\n") for row in sheet.rows())
    return (b"" if text.isascii() else codecs.BOM_UTF8) + text.encode()


def write_cells(file: File, rows: list[list[Given]], corner: Position | None) -> tuple[bytes, str]:
    table = Table(file)
    last = max((number for number, row in enumerate(table.rows, 1) if any(row)), default=0)
    width = len(table.rows[last - 1]) if last else 0
    block = dict(placed(rows, corner or (last + 1, 1)))
    written, guarded = Range.around(block), False
    if written.bottom * written.right > CELL_LIMIT:
        raise ToolError(f"{file.name} would have over {CELL_LIMIT:,} cells, which is the limit")

    line_end = next((end for record in table.records if (end := record[len(record.rstrip("\r\n")) :])), "\r\n")
    ends_bare = bool(table.records) and not table.records[-1].endswith(("\r", "\n"))
    if ends_bare:
        table.records[-1] += line_end
    quote_all = last > 0 and table.records[last - 1].startswith(
        _record_of(table.rows[last - 1], table.delimiter, "", quote_all=True)
    )
    missing = written.bottom - len(table.rows)
    table.rows += [[] for _ in range(missing)]
    table.records += [line_end] * missing
    for (row, column), given in block.items():
        cell, fields = cell_of(given), table.rows[row - 1]
        if isinstance(given, str) and not isinstance(cell.value, int | float):
            cell = Cell(given)  # a date is written as it was spelled
        fields += [""] * (max(column, 0 if fields else width) - len(fields))
        fields[column - 1] = cell.formula or _field_of(cell, table.decimal_mark)
        guarded |= _is_dangerous(cell.text())
    for row in {row for row, _ in block}:
        table.records[row - 1] = _record_of(table.rows[row - 1], table.delimiter, line_end, quote_all=quote_all)

    text = table.preamble + "".join(table.records)
    note = " Text that starts with =, +, - or @ has a ' before it, so that it is not run as a formula." * guarded
    return file.encode(text.removesuffix(line_end) if ends_bare else text), f"Wrote {written} in {file.name}.{note}"
