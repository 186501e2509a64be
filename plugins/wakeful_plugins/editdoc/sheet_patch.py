"""Writes cells into a workbook's XML in place, so that charts, shapes, pivot tables and macros are never touched."""

import re
from copy import deepcopy
from datetime import datetime, timedelta
from itertools import count

from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_datetime
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from wakeful_sdk import ToolError

from .files import File
from .grid import Position, Range, address_of, name_among, placed, position_of
from .package import KEEP_SPACES, RELATIONS, Element, Package, add_child
from .values import FORMULA_STARTS, Cell, Given, cell_of, check_cell_text
from .workbook import legal_name

_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_S = f"{{{_NAMESPACE}}}"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_FIRST_CUSTOM_FORMAT = 164
# Excel shows #NAME? for a function that is newer than the file format, unless it has a prefix.
_NEWER_FUNCTIONS = re.compile(
    r'"[^"]*"|(?<![\w.])(CONCAT|DAYS|IFNA|IFS|MAXIFS|MINIFS|SWITCH|TEXTJOIN|XLOOKUP|XMATCH|XOR)\(', re.IGNORECASE
)


def write_cells(
    file: File, rows: list[list[Given]], corner: Position | None, sheet_name: str, is_new: bool
) -> tuple[bytes, str]:
    package = Package(file.data)
    if is_new:
        _add_sheet(package, sheet_name)
    parts = _sheet_parts(package)
    name = name_among(list(parts), sheet_name) if sheet_name else next(iter(parts))
    sheet = _Worksheet(package, parts[name])
    block = dict(placed(rows, corner or (sheet.last_row + 1, 1)))
    sheet.write(block)
    report = f"Wrote {Range.around(block)} of {name} in {file.name}."
    if _forget_results(package):
        report += " Its formulas will be calculated when it is next opened, or by doc_convert to another xlsx file."
    return package.save(), report


def _sheet_parts(package: Package) -> dict[str, str]:
    parts = package.related(package.main, "worksheet")
    ids = {
        sheet.get("name"): sheet.get(f"{{{RELATIONS}}}id") for sheet in package.read(package.main).iter(f"{_S}sheet")
    }
    return {name: parts[id] for name, id in ids.items() if id in parts}


def _add_sheet(package: Package, name: str) -> None:
    sheets = package.edit(package.main).find(f"{_S}sheets")
    if name != legal_name(name):
        raise ToolError("a sheet's name has 1 to 31 characters, and none of [ ] : * ? / \\")
    if any(sheet.get("name").casefold() == name.casefold() for sheet in sheets):
        raise ToolError(f"there is already a sheet {name}")
    part = next(part for number in count(1) if (part := f"xl/worksheets/sheet{number}.xml") not in package.parts)
    id = package.add(
        part, f'<worksheet xmlns="{_NAMESPACE}"><sheetData/></worksheet>'.encode(), "worksheet", _SHEET_TYPE
    )
    number = max(int(sheet.get("sheetId")) for sheet in sheets) + 1
    add_child(sheets, "sheet", name=name, sheetId=str(number)).set(f"{{{RELATIONS}}}id", id)


def _forget_results(package: Package) -> bool:
    """Any formula's stored result may be wrong now, and not every program would notice. Tells if there are any."""
    package.remove("calcChain")  # Excel calls a file corrupt if this lists a formula that has gone
    has_formulas = False
    for part in _sheet_parts(package).values():
        if formulas := package.read(part).findall(f"{_S}sheetData/{_S}row/{_S}c/{_S}f"):
            has_formulas = True
            package.edit(part)
        cells = [formula.getparent() for formula in formulas]
        if arrays := [Range.parse(formula.get("ref")) for formula in formulas if formula.get("t") == "array"]:
            addressed = package.read(part).iterfind(f"{_S}sheetData/{_S}row/{_S}c[@r]")
            spills = [area for area in arrays if (area.top, area.left) != (area.bottom, area.right)]
            cells += [cell for cell in addressed if any(position_of(cell.get("r")) in area for area in spills)]
        for cell in cells:
            cell.attrib.pop("t", None)
            cell[:] = [child for child in cell if child.tag != f"{_S}v"]
    if has_formulas:
        book = package.edit(package.main)
        if (calculation := book.find(f"{_S}calcPr")) is None:
            calculation = add_child(book, "calcPr")
            [*book.iterchildren(*(_S + tag for tag in _BEFORE_CALCULATION))][-1].addnext(calculation)
        calculation.set("fullCalcOnLoad", "1")
    return has_formulas


class _Styles:
    """A workbook's cell styles. Cells share styles by number, so a changed style is a new one."""

    def __init__(self, package: Package) -> None:
        if not (parts := package.related(package.main, "styles")):
            raise ToolError("this workbook has no styles; doc_convert it to another xlsx file, and edit that")
        self._package, [self._part] = package, parts.values()
        self._root = package.read(self._part)
        self._styles = self._root.find(f"{_S}cellXfs")
        self._formats = dict(BUILTIN_FORMATS) | {
            int(each.get("numFmtId")): each.get("formatCode") for each in self._root.iterfind(f"{_S}numFmts/*")
        }
        self._variants: dict[tuple[str, ...], str] = {}

    def format_of(self, style: str) -> str:
        return self._formats.get(int(self._styles[int(style)].get("numFmtId", 0)), "yyyy-mm-dd")  # or an Asian date

    def fit(self, style: str, cell: Cell) -> str:
        """The same style, unless it would misrepresent the value."""
        if isinstance(cell.value, str) and cell.value.startswith(FORMULA_STARTS):
            return self._variant(style, quotePrefix="1")
        if self._styles[int(style)].get("quotePrefix") in ("1", "true"):  # it would become text when next edited
            style = self._variant(style, quotePrefix="0")
        present = self.format_of(style)
        hides_date = isinstance(cell.value, datetime) and not is_date_format(present)
        fakes_date = isinstance(cell.value, int | float) and is_datetime(present.lower()) in ("date", "datetime")
        if (
            hides_date
            or fakes_date
            or (present == "General" != cell.number_format)
            or (present == "@" and cell.formula)
        ):
            return self._variant(style, numFmtId=self._format_id(cell.number_format), applyNumberFormat="1")
        return style

    def _variant(self, style: str, **changes: str) -> str:
        if (key := (style, *changes.values())) not in self._variants:
            self._package.edit(self._part)
            self._styles.append(variant := deepcopy(self._styles[int(style)]))
            variant.attrib.update(changes)
            self._styles.set("count", str(len(self._styles)))
            self._variants[key] = str(len(self._styles) - 1)
        return self._variants[key]

    def _format_id(self, code: str) -> str:
        if code not in self._formats.values():
            if (formats := self._root.find(f"{_S}numFmts")) is None:
                self._root.insert(0, formats := add_child(self._root, "numFmts"))
            taken = [int(each.get("numFmtId")) for each in self._root.iter(f"{_S}numFmt")]
            self._formats[id := max(_FIRST_CUSTOM_FORMAT - 1, *self._formats, *taken) + 1] = code
            add_child(formats, "numFmt", numFmtId=str(id), formatCode=code)
            formats.set("count", str(len(formats)))
        return next(str(id) for id, each in self._formats.items() if each == code)


class _Worksheet:
    """One sheet's XML, while its cells are being edited."""

    def __init__(self, package: Package, part: str) -> None:
        self._package, self._root, self._styles = package, package.edit(part), _Styles(package)
        self._data = self._root.find(f"{_S}sheetData")
        self._tables = list(package.related(part, "table").values())
        properties = package.read(package.main).find(f"{_S}workbookPr")
        is_1904 = properties is not None and properties.get("date1904") in ("1", "true")
        self._epoch = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
        self._rows: dict[int, Element] = {}
        self._cells: dict[Position, Element] = {}
        number = 0
        for row in self._data.iterfind(f"{_S}row"):  # a row or cell without an address follows the one before
            number, column = int(row.get("r", number + 1)), 0
            self._rows[number] = row
            row.set("r", str(number))
            for cell in row.iterfind(f"{_S}c"):
                column = position_of(cell.get("r"))[1] if cell.get("r") else column + 1
                self._cells[number, column] = cell
                cell.set("r", address_of((number, column)))
        self.last_row = max((row for (row, _), cell in self._cells.items() if len(cell)), default=0)

    def write(self, block: dict[Position, Given]) -> None:
        self._check(block)
        self._unshare_formulas(block)
        for position, given in block.items():
            element = self._cells[position] if position in self._cells else self._add_cell(position)
            style = element.get("s", "0")
            is_for_text = isinstance(given, str) and given and self._styles.format_of(style) == "@"
            cell = Cell(str(given)) if is_for_text else cell_of(given)
            element.clear()
            element.attrib.update({"r": address_of(position), "s": self._styles.fit(style, cell)})
            self._fill(element, cell)
        for number in {row for row, _ in block}:
            row = self._rows[number]
            row.attrib.pop("spans", None)
            row[:] = sorted(row, key=lambda cell: position_of(cell.get("r", "ZZZ1"))[1])
        self._data[:] = [self._rows[number] for number in sorted(self._rows)]
        for dimension in self._root.iterfind(f"{_S}dimension"):
            dimension.set("ref", str(Range.around(self._cells)))
        self._grow_tables(Range.around(block))

    def _check(self, block: dict[Position, Given]) -> None:
        for merged in self._root.iterfind(f"{_S}mergeCells/*"):
            area = Range.parse(merged.get("ref"))
            for position, given in block.items():
                if position in area and position != (area.top, area.left) and given not in (None, ""):
                    raise ToolError(
                        f"{address_of(position)} is hidden in the merged cells {area}; write to their first"
                    )
        for formula in self._data.iter(f"{_S}f"):
            if formula.get("t") in ("array", "dataTable") and ":" in formula.get("ref", ""):
                area = Range.parse(formula.get("ref"))
                if 0 < sum(at in area for at in block) < (area.bottom - area.top + 1) * (area.right - area.left + 1):
                    raise ToolError(f"{area} is one array formula, so write to all of it or none")
        for table in map(self._package.read, self._tables):
            area = Range.parse(table.get("ref"))
            if table.get("headerRowCount") != "0" and any(at in area and at[0] == area.top for at in block):
                raise ToolError(f"row {area.top} names the columns of the table {area}, and only Excel can rename them")

    def _unshare_formulas(self, block: dict[Position, Given]) -> None:
        """A formula that was filled down is stored once, in its first cell. If that goes, the rest need their own."""
        shared = [formula for formula in self._data.iter(f"{_S}f") if formula.get("t") == "shared"]
        sources = {
            formula.get("si"): Translator(f"={formula.text}", formula.getparent().get("r"))
            for formula in shared
            if formula.text and position_of(formula.getparent().get("r")) in block
        }
        for formula in shared:
            if source := sources.get(formula.get("si")):
                formula.text = source.translate_formula(formula.getparent().get("r"))[1:]
                formula.attrib.clear()

    def _add_cell(self, position: Position) -> Element:
        row, column = position
        if row not in self._rows:
            self._rows[row] = add_child(self._data, "row", r=str(row))
        style = self._rows[row].get("s")
        if not style and row > self.last_row > 1 and (above := self._cells.get((self.last_row, column))) is not None:
            style = above.get("s")  # a new row looks like the last, unless that is the header
        for columns in self._root.iterfind(f"{_S}cols/*"):
            if int(columns.get("min")) <= column <= int(columns.get("max")):
                style = style or columns.get("style")
        self._cells[position] = add_child(self._rows[row], "c", s=style or "0")
        return self._cells[position]

    def _fill(self, element: Element, cell: Cell) -> None:
        match cell.value:
            case None if cell.formula:
                formula = check_cell_text(cell.formula[1:])
                add_child(element, "f").text = _NEWER_FUNCTIONS.sub(lambda m: "_xlfn." * bool(m[1]) + m[0], formula)
            case str(text):
                element.set("t", "inlineStr")
                add_child(add_child(element, "is"), "t", **KEEP_SPACES).text = check_cell_text(text)
            case bool(truth):
                element.set("t", "b")
                add_child(element, "v").text = str(int(truth))
            case datetime() as moment:
                add_child(element, "v").text = str((moment - self._epoch) / timedelta(days=1))
            case int(number) | float(number):
                add_child(element, "v").text = str(number)

    def _grow_tables(self, written: Range) -> None:
        """As Excel does when rows are typed right below one."""
        for part in self._tables:
            table = self._package.read(part)
            area = Range.parse(table.get("ref"))
            is_below = written.top <= area.bottom + 1 <= written.bottom and area.left <= written.left <= area.right
            if is_below and self.last_row <= area.bottom and table.get("totalsRowCount", "0") == "0":
                for element in (self._package.edit(part), *table.iterfind(f"{_S}autoFilter")):
                    element.set("ref", str(Range(area.top, area.left, written.bottom, area.right)))
