import codecs
import io
import select
import socket
import struct
import subprocess
import zipfile
from datetime import datetime

import docx
import openpyxl
import pptx
import pypdf
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table
from PIL import Image

from tests.support.model import call
from tests.support.processes import need_program
from wakeful_plugins.editdoc import programs
from wakeful_plugins.editdoc.delimited import Table as Delimited
from wakeful_plugins.editdoc.files import File
from wakeful_plugins.editdoc.values import parse
from wakeful_sdk import ToolError

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "editdoc"}

REPORT = """# Garden plan

Sow **beans** in May, as [the guide](https://guide.invalid/beans) says.

3. Dig
4. Sow
    - thinly

| Seed | Price |
|---|--:|
| 豆 | -3.50 |
"""
SHEET = "xl/worksheets/sheet1.xml"


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def patch(path, part, old, new):
    parts = parts_of(path)
    assert old in parts[part]
    path.write_bytes(zipped(parts | {part: parts[part].replace(old, new)}))


def values_in(path, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(path).worksheets[sheet].values]


@pytest.fixture
def folder(embedded):
    embedded.workspace.mkdir(exist_ok=True)
    return embedded.workspace


def test_a_link_that_the_model_may_have_written_is_not_fetched_unasked(embedded, folder):
    embedded.add_plugin("web", 'plugin.tool(name="get", effect="fetches", destinations=["url"])(lambda url: "got")')
    embedded.use("doc_create", path="links.md", content=(url := "https://page.test/private"))
    asked, _ = embedded.follow(
        call("doc_read", path="links.md"), call("doc_append", path="links.md", content="Read."), call("get", url=url)
    )
    assert [each["destinations"] for each in asked] == [[url]]


def test_a_document_is_created_added_to_and_read(embedded, folder):
    Image.new("RGB", (2000, 100)).save(folder / "bed 1.webp")
    assert embedded.use("doc_create", path="plans/garden.docx", content=REPORT) == "Created plans/garden.docx."
    embedded.use("doc_append", path="plans/garden.docx", content="1. Water\n\n![A bed](<bed 1.webp>)")

    assert embedded.use("doc_read", path="plans/garden.docx").split("\n\n") == [
        "# Garden plan",
        "Sow beans in May, as [the guide](https://guide.invalid/beans) says.",
        *("3. Dig", "4. Sow", "    - thinly"),
        "| Seed | Price |\n| --- | --- |\n| 豆 | -3.50 |",
        *("1. Water", "[Picture: A bed]"),
    ]
    document = docx.Document(folder / "plans/garden.docx")
    assert [run.text for run in document.paragraphs[1].runs if run.bold] == ["beans"]


def test_nothing_is_overwritten_unasked_or_written_outside(embedded, folder):
    for name in ("kept.txt", "kept.md"):
        (folder / name).write_text("mine")
    assert "already exists" in embedded.use("doc_create", path="kept.txt", content="new")
    assert "already exists" in embedded.use("doc_convert", path="kept.md", to="kept.txt")
    assert "outside the workspace" in embedded.use("doc_create", path="../out.txt", content="new")
    assert "outside the workspace" in embedded.use("doc_create", path="out.docx", content="![](../photo.png)")
    assert "must end in .xlsx" in embedded.use("doc_create", path="new.xlsm", content="1")
    assert (folder / "kept.txt").read_text() == "mine"
    embedded.use("doc_create", path="kept.txt", content="new", overwrite=True)
    assert (folder / "kept.txt").read_text() == "new"


def test_replacing_across_runs_keeps_each_style_everywhere_in_a_document(embedded, folder):
    embedded.use("doc_create", path="bill.docx", content="[Due](https://bank.invalid) 5 May")
    document = docx.Document(folder / "bill.docx")

    def places():
        section = document.sections[0]
        cell = document.tables[0].cell(0, 0)
        return [document.paragraphs[1], *(each.paragraphs[0] for each in (cell, section.header, section.footer))]

    document.add_paragraph()
    document.add_table(1, 1)
    for paragraph in places():
        paragraph.add_run("Du")
        paragraph.add_run("e\xa0")
        paragraph.add_run("5").bold = True
        paragraph.add_run(" May").italic = True
    document.add_comment(document.paragraphs[1].runs, "Due 5 May")
    document.save(folder / "bill.docx")
    before = (folder / "bill.docx").read_bytes()

    assert "6 times" in embedded.use("doc_edit", path="bill.docx", old="Due 5 May", new="Paid 12 June")
    assert "is not in" in embedded.use("doc_edit", path="bill.docx", old="Due 6 May", new="")
    assert "control character" in embedded.use("doc_edit", path="bill.docx", old="May", new="\b", replace_all=True)
    assert (folder / "bill.docx").read_bytes() == before
    embedded.use("doc_edit", path="bill.docx", old="Due 5 May", new="Paid 12 June", replace_all=True)

    document = docx.Document(folder / "bill.docx")
    for paragraph in places():
        styled = [(run.text, run.bold, run.italic) for run in paragraph.runs if run.text]
        assert styled == [("Paid", None, None), ("\xa0", None, None), ("12", True, None), (" June", None, True)]
    text = embedded.use("doc_read", path="bill.docx")
    assert text.startswith("[Paid](https://bank.invalid) 12 June")
    assert text.endswith("[Comments]\nPaid 12 June")


def test_slides_are_created_overflow_and_are_edited(embedded, folder):
    items = "".join(f"- item {number}\n" for number in range(14))
    content = f"# Trip\n\nIn June\n\n## Costs\n\nFerry **40** euros\n\nNotes: Ferry 40 euros\n\n## Pack\n\n{items}"
    embedded.use("doc_create", path="trip.pptx", content=content)
    embedded.use("doc_append", path="trip.pptx", content="## Sum\n\n| What |\n|---|\n| Ferry 40 euros |")
    edit = {"old": "Ferry 40 euros", "new": "Train 55 euros\neach", "replace_all": True}
    assert embedded.use("doc_edit", path="trip.pptx", **edit) == "Replaced 3 in trip.pptx."

    slides = pptx.Presentation(folder / "trip.pptx").slides
    assert [slide.shapes.title.text for slide in slides] == ["Trip", "Costs", "Pack", "Pack", "Sum"]
    assert [run.text for run in slides[1].placeholders[1].text_frame.paragraphs[0].runs if run.font.bold] == ["55"]
    text = embedded.use("doc_read", path="trip.pptx")
    for expected in ("Notes: Train 55 euros\neach", "- item 13", "| Train 55 euros<br>each |"):
        assert expected in text


def test_text_stays_text_and_numbers_stay_numbers_through_conversions(embedded, folder):
    texts = ["=2*3*4", "+49 30 1234", "-x", "@home", "007", "12345678901234567890", "01/02/2026", "#N/A"]
    row = " | ".join([*texts, "-3.50", "15%", "2026-05-31"])
    embedded.use("doc_create", path="typed.xlsx", content=f"# In/out\n\n| {row} |\n{'|-' * 11}|")
    embedded.use("doc_convert", path="typed.xlsx", to="typed.csv")
    embedded.use("doc_convert", path="typed.csv", to="again.xlsx")

    assert (folder / "typed.csv").read_bytes() == (
        b"'=2*3*4,'+49 30 1234,'-x,'@home,007,12345678901234567890,01/02/2026,#N/A,-3.50,15%,2026-05-31\r\n"
    )
    for name in ("typed.xlsx", "again.xlsx"):
        assert values_in(folder / name) == [[*texts, -3.5, 0.15, datetime.fromisoformat("2026-05-31")]]
        assert b"<f>" not in parts_of(folder / name)[SHEET]


@pytest.fixture
def budget(folder):
    """With what openpyxl cannot write: a formula filled down, its results, and a part that it would drop."""
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Item", "Cost", "Twice"], ["Rent", 10, "=B2*2"], ["Food", 20, "=B3*2"]):
        sheet.append(row)
    sheet["B3"].font, sheet["B3"].number_format = Font(bold=True), "0.00"
    sheet.column_dimensions["A"].width = 33
    sheet.merge_cells("E1:F1")
    sheet.add_table(Table(displayName="Costs", ref="A1:C3"))
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 2, 2, 3))
    sheet.add_chart(chart, "H1")
    book.create_sheet("Other")["A1"] = "untouched"
    book.save(path := folder / "budget.xlsm")
    patch(path, SHEET, b"<f>B2*2</f><v></v>", b'<f t="shared" si="0" ref="C2:C3">B2*2</f><v>20</v>')
    patch(path, SHEET, b"<f>B3*2</f><v></v>", b'<f t="shared" si="0"/><v>40</v>')
    path.write_bytes(zipped(parts_of(path) | {"xl/vbaProject.bin": b"macros"}))
    return path


def test_writing_cells_keeps_the_rest_of_a_workbook(embedded, budget):
    before = parts_of(budget)
    assert "| 3 | Food | 20.00 | 40 {=B3*2} |" in embedded.use("doc_read", path=budget.name)
    embedded.use("doc_write_cells", path=budget.name, start="B2", rows=[["2026-05-31", "=1+1"], [-7]])
    embedded.use("doc_write_cells", path=budget.name, rows=[[{"text": "42"}, {"formula": "=B3+1"}, "007"]])

    after = parts_of(budget)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {SHEET, "xl/styles.xml", "xl/workbook.xml", "xl/tables/table1.xml"}
    sheet = openpyxl.load_workbook(budget).active
    assert [(cell.value, cell.data_type) for cell in sheet["C"][1:]] == [("=1+1", "s"), ("=B3*2", "f"), ("007", "s")]
    assert [cell.value for cell in sheet["B"][1:]] == [datetime.fromisoformat("2026-05-31"), -7, "=B3+1"]
    assert (sheet["B3"].font.bold, sheet["B4"].font.bold, sheet["A4"].value) == (True, True, "42")
    assert (sheet.column_dimensions["A"].width, str(sheet.merged_cells)) == (33, "E1:F1")
    assert sheet.tables["Costs"].ref == "A1:C4"
    assert "| -7.00 | (not calculated yet) {=B3*2} |" in embedded.use("doc_read", path=budget.name)
    assert "not been calculated" in embedded.use("doc_convert", path=budget.name, to="budget.csv", sheet="Sheet")

    embedded.use("doc_write_cells", path=budget.name, sheet="June", new_sheet=True, rows=[[True, 10**18]])
    assert values_in(budget, 2) == [[True, str(10**18)]]


def test_a_refused_write_leaves_the_workbook_whole(embedded, budget):
    before = budget.read_bytes()
    for arguments, reason in [
        ({"start": "E1"}, "merged cells E1:F1"),
        ({"start": "A1"}, "names the columns"),
        ({"start": "XFD1"}, "a sheet ends at"),
        ({"start": "here"}, "not one cell's address"),
        ({"sheet": "May"}, "the sheets are Sheet, Other"),
        ({"sheet": "other", "new_sheet": True}, "already a sheet"),
    ]:
        assert reason in embedded.use("doc_write_cells", path=budget.name, rows=[[1, 2]], **arguments)
    assert budget.read_bytes() == before


def test_a_number_does_not_take_on_a_style_that_makes_it_a_date_or_text(embedded, folder):
    embedded.use("doc_create", path="log.xlsx", content="Day,Note,More\n2026-05-31,-none,-none")
    embedded.use("doc_write_cells", path="log.xlsx", rows=[[5, "3.50", {"formula": "=A3"}]])
    row = openpyxl.load_workbook(folder / "log.xlsx").active[3]
    assert [(cell.value, cell.quotePrefix) for cell in row] == [(5, False), (3.5, False), ("=A3", False)]


def test_an_array_formula_is_not_split_or_left_with_stale_results(embedded, folder):
    embedded.use("doc_create", path="array.xlsx", content="```csv\n1,11\n2,12\n```")
    patch(folder / "array.xlsx", SHEET, b"<v>11</v>", b'<f t="array" ref="B1:B2">A1:A2+10</f><v>11</v>')
    assert "one array formula" in embedded.use("doc_write_cells", path="array.xlsx", start="B2", rows=[[0]])
    embedded.use("doc_write_cells", path="array.xlsx", start="A2", rows=[[5]])
    text = embedded.use("doc_read", path="array.xlsx")
    assert text.endswith("| 1 | 1 | (not calculated yet) {=A1:A2+10} |\n| 2 | 5 |  |")


def test_a_large_sheet_is_read_in_ranges(embedded):
    embedded.use("doc_create", path="long.xlsx", content="".join(f"{number},x\n" for number in range(1, 301)))
    assert "(A1:B300)\nOnly A1:B200 is shown" in embedded.use("doc_read", path="long.xlsx")
    assert embedded.use("doc_read", path="long.xlsx", cells="a300:a900").endswith("| --- | --- |\n| 300 | 300 |")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b\r\n"x\r\ny","1,5"\r\n', [["a", "b"], ["x\r\ny", "1,5"]]),
        ("a;1,5\rb;2,5\r", [["a", "1,5"], ["b", "2,5"]]),
        ("sep=;\na,b;c,d,e\n", [["a,b", "c,d,e"]]),
        ("Costs, May\n\na;b\nc;1\n", [["Costs, May"], [], ["a", "b"], ["c", "1"]]),
        ("a,tags\nb,x;y;z\n", [["a", "tags"], ["b", "x;y;z"]]),
        ('a, b\n1, "x, y"\n', [["a", "b"], ["1", "x, y"]]),
        ("Sum\n1,5\n2\n", [["Sum"], ["1,5"], ["2"]]),
        ("Note\nx; y\nz\n", [["Note"], ["x; y"], ["z"]]),
    ],
)
def test_csv_dialects(text, rows):
    assert Delimited(File("a.csv", "csv", text.encode())).rows == rows


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("-1.234,50", ",", -1234.5),
        ("−1\xa0234,5", ",", -1234.5),
        ("-1.25E+01", ".", -12.5),
        ("12E5", ".", "12E5"),
        ("1.234", ",", "1.234"),
        ("1,234", ".", "1,234"),
        ("2026-02-30", ".", "2026-02-30"),
    ],
)
def test_only_unambiguous_text_becomes_a_value(text, mark, value):
    assert parse(text, mark).value == value


@pytest.mark.parametrize(
    ("mark", "encoding", "before", "after"),
    [
        (
            codecs.BOM_UTF8,
            "utf-8",
            'sep=;\r\n"a\nb";1,5\r\n名称;2\r\n',
            'sep=;\r\n"a\nb";1,5\r\n名称;-2,5\r\n\'=A1;=A2\r\n',
        ),
        (codecs.BOM_UTF16_LE, "utf-16-le", "a\t1\r\n名称\t2\r\n", "a\t1\r\n名称\t-2.5\r\n'=A1\t=A2\r\n"),
        (b"", "gbk", '"a","1"\n"名称","2"', '"a","1"\n"名称","-2.5"\n"\'=A1","=A2"'),
    ],
)
def test_editing_csv_keeps_its_dialect(embedded, folder, mark, encoding, before, after):
    (folder / "list.csv").write_bytes(mark + before.encode(encoding))
    assert "| 2 | 名称 | 2 |" in embedded.use("doc_read", path="list.csv")
    embedded.use("doc_write_cells", path="list.csv", start="B2", rows=[[-2.5]])
    assert "not run as a formula" in embedded.use("doc_write_cells", path="list.csv", rows=[["=A1", {"formula": "A2"}]])
    assert (folder / "list.csv").read_bytes() == mark + after.encode(encoding)


def test_a_western_csv_file_stays_so_and_refuses_what_it_cannot_hold(embedded, folder):
    (folder / "menu.csv").write_bytes("café;1,5\r\n".encode("cp1252"))
    embedded.use("doc_write_cells", path="menu.csv", rows=[["thé", 2.5]])
    assert "which has no '茶'" in embedded.use("doc_write_cells", path="menu.csv", rows=[["茶", 3]])
    assert (folder / "menu.csv").read_bytes() == "café;1,5\r\nthé;2,5\r\n".encode("cp1252")


@pytest.mark.parametrize(
    ("encoding", "name", "added"),
    [("cp949", "김철수", "이영희"), ("big5hkscs", "王小明", "陳美麗"), ("windows-1251", "Иванов", "Петрова")],
)
def test_a_short_csv_file_is_read_and_written_in_its_own_encoding(embedded, folder, encoding, name, added):
    (folder / "names.csv").write_bytes(f"{name},30\r\n".encode(encoding))
    read, note = embedded.use("doc_read", path="names.csv"), f"[Its encoding was guessed to be {encoding}.]"
    assert f"| {name} | 30 |" in read
    assert note in read
    assert note in embedded.use("doc_write_cells", path="names.csv", rows=[[added, 31]])
    assert (folder / "names.csv").read_bytes() == f"{name},30\r\n{added},31\r\n".encode(encoding)


def test_commas_in_a_tsv_file_are_text(embedded, folder):
    (folder / "names.tsv").write_text("Name\nSmith, Ann\nLee, Bo\n")
    embedded.use("doc_write_cells", path="names.tsv", start="B2", rows=[["paid"]])
    assert (folder / "names.tsv").read_text() == "Name\nSmith, Ann\tpaid\nLee, Bo\n"


def test_editing_text_keeps_its_encoding_and_line_ends(embedded, folder):
    (folder / "todo.txt").write_bytes("我们今天去买菜\r\n做饭".encode("gbk"))
    embedded.use("doc_edit", path="todo.txt", old="菜\n做", new="米\n煮")
    embedded.use("doc_append", path="todo.txt", content="# *洗碗*\n")
    assert (folder / "todo.txt").read_bytes() == "我们今天去买米\r\n煮饭\r\n# *洗碗*\r\n".encode("gbk")
    embedded.use("doc_convert", path="todo.txt", to="todo.docx")
    assert docx.Document(folder / "todo.docx").paragraphs[0].text == "我们今天去买米\n煮饭\n# *洗碗*"


def test_bad_files_are_explained(embedded, folder):
    docx.Document().save(good := io.BytesIO())
    bomb = bytearray(zipped({"word/document.xml": b"<a/>"}))
    struct.pack_into("<I", bomb, bomb.index(b"PK\1\2") + 24, 2**31)  # the size that it unpacks to
    for name, data, reason in [
        ("cut.docx", good.getvalue()[:2000], "is damaged"),
        ("torn.docx", zipped(parts_of(good) | {"word/document.xml": b"<a"}), "is damaged"),
        ("word.xlsx", good.getvalue(), "really a .docx file"),
        ("word.csv", good.getvalue(), "really a .docx file"),
        ("text.xls", b"=1+1,2", "plain text"),
        ("empty.pptx", b"", "it is empty"),
        ("locked.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        ("bomb.docx", bomb, "unpacks to too much"),
        ("open.csv", b'a,b\n1,"2\n3,4\n', "line 2: a quotation mark"),
    ]:
        (folder / name).write_bytes(data)
        assert reason in embedded.use("doc_read", path=name), name


def test_a_missing_or_hanging_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="docx to pdf needs LibreOffice"):
        programs.libreoffice(File("a.docx", "docx", b""), "pdf")
    (tmp_path / "pandoc").write_text("#!/bin/sh\nexec sleep 100")
    (tmp_path / "pandoc").chmod(0o755)
    monkeypatch.setattr(programs, "_TIMEOUT_S", 0.1)
    with pytest.raises(ToolError, match="pandoc did not finish"):
        programs.pandoc(File("a.md", "md", b""), "html")


@pytest.fixture
def listener():
    """Nobody accepts, so a connection would be left waiting, and make it readable."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.mark.slow
def test_libreoffice_opens_our_workbook_and_we_read_its(embedded):
    need_program("soffice", "apt install libreoffice")
    embedded.use("doc_create", path="sum.xlsx", content="Item,Cost\n=1+1,-3.50")
    embedded.use("doc_write_cells", path="sum.xlsx", rows=[["=2+2", {"formula": "=IFS(B2<0,B2*2)"}, "2026-05-31"]])
    assert "Converted" in embedded.use("doc_convert", path="sum.xlsx", to="summed.xlsx")
    text = embedded.use("doc_read", path="summed.xlsx")
    assert "| 2 | =1+1 | -3.50 |  |\n| 3 | =2+2 | -7.00 {=_xlfn.IFS(B2<0,B2*2)} | 2026-05-31 |" in text


@pytest.mark.slow
def test_libreoffice_makes_a_pdf_without_following_links(embedded, folder, listener, tmp_path):
    need_program("soffice", "apt install libreoffice")
    Image.new("RGB", (37, 37)).save(outside := tmp_path / "outside.png")
    Image.new("RGB", (41, 41)).save(folder / "inside.png")
    embedded.use("doc_create", path="linked.docx", content=REPORT + "\n![](inside.png)\n" * 3)
    document = docx.Document(folder / "linked.docx")
    addresses = (outside.as_uri(), f"http://127.0.0.1:{listener.getsockname()[1]}/a.png")
    for blip, address in zip(document.element.xpath("//a:blip"), addresses, strict=False):
        blip.attrib.clear()
        blip.link = document.part.relate_to(address, docx.opc.constants.RELATIONSHIP_TYPE.IMAGE, is_external=True)
    document.save(folder / "linked.docx")

    assert "Converted" in embedded.use("doc_convert", path="linked.docx", to="linked.pdf")
    assert "Garden plan" in embedded.use("doc_read", path="linked.pdf")
    sizes = {each.image.size for page in pypdf.PdfReader(folder / "linked.pdf").pages for each in page.images}
    assert sizes & {(37, 37), (41, 41)} == {(41, 41)}
    assert not select.select([listener], [], [], 0)[0]


@pytest.mark.slow
def test_pandoc_opens_our_document_and_we_read_and_edit_its(embedded, folder):
    pandoc = need_program("pandoc", "apt install pandoc")
    embedded.use("doc_create", path="ours.docx", content=REPORT)
    markdown = subprocess.check_output([pandoc, folder / "ours.docx", "--to=markdown"])
    assert b"Sow **beans** in May" in markdown
    subprocess.run([pandoc, "-o", folder / "theirs.docx"], input=markdown + b"\nEnd^[Or *in* May]", check=True)

    assert "Replaced 2" in embedded.use("doc_edit", path="theirs.docx", old="in May", new="by June", replace_all=True)
    embedded.use("doc_append", path="theirs.docx", content="- Weed\n\n| A |\n|-|")
    assert "Converted" in embedded.use("doc_convert", path="theirs.docx", to="theirs.html")
    page = (folder / "theirs.html").read_text()
    for expected in ("Sow beans by June", "Or by June", "<li>Weed</li>", "<td>豆</td>"):
        assert expected in page


@pytest.mark.slow
def test_pandoc_follows_no_links(embedded, folder, listener):
    need_program("pandoc", "apt install pandoc")
    (folder / "other.txt").write_text("included")
    (folder / "page.html").write_text(f'<p>Hello</p><iframe src="http://127.0.0.1:{listener.getsockname()[1]}/">')
    (folder / "page.rst").write_text(f"Hello\n\n.. include:: {folder / 'other.txt'}\n")
    for kind in ("html", "rst"):
        assert "Converted" in embedded.use("doc_convert", path=f"page.{kind}", to=f"{kind}.md")
        assert (folder / f"{kind}.md").read_text().strip() == "Hello"
    assert not select.select([listener], [], [], 0)[0]


def test_a_guest_has_documents_of_their_own_and_can_share_one(embedded, user):
    def use(tool, **arguments):
        return embedded.results_of(call(tool, **arguments), user=user)[0]

    use("doc_create", path="theirs.docx", content="The trip costs 41 pounds.")
    use("doc_convert", path="theirs.docx", to="/shared/trip.md")
    assert "41 pounds" in embedded.use("doc_read", path="/shared/trip.md")
    assert "there is no file" in embedded.use("doc_read", path="theirs.docx")
    assert "leads outside" in use("doc_create", path="x.docx", content=f"![]({embedded.workspace}/photo.png)")
