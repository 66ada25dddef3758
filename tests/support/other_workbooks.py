"""The least that makes an .xls, an .xlsb or an .ods of one sheet, from rows of texts, numbers, dates and None."""

from datetime import date
from struct import pack
from xml.sax.saxutils import escape

from tests.support.sheets import archive

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_FORMATS = (0, 14)
"""Built-in number formats, by style: general, and a date."""


def _cells(values):
    """Each filled cell's column, style and value, with a date as its serial number."""
    for column, value in enumerate(values):
        if isinstance(value, date):
            yield column, 1, (value - date(1899, 12, 30)).days
        elif value is not None:
            yield column, 0, value


def xls(rows, has_password=False):
    def record(kind, data=b""):
        return pack("<HH", kind, len(data)) + data

    def begin(kind):
        return record(0x809, pack("<HH12x", 0x600, kind))

    def book(sheet_at):
        styles = b"".join(record(0xE0, pack("<2xH16x", each)) for each in _FORMATS)
        lock = record(0x2F, pack("<3H48x", 1, 1, 1)) if has_password else b""
        return begin(5) + lock + styles + record(0x85, pack("<I2xBx", sheet_at, 5) + b"Plan1") + record(0xA)

    sheet = b"".join(
        record(0x204, pack("<4HB", line, column, style, len(value), 1) + value.encode("utf-16-le"))
        if isinstance(value, str)
        else record(0x203, pack("<3Hd", line, column, style, value))
        for line, values in enumerate(rows)
        for column, style, value in _cells(values)
    )
    return compound_file("Workbook", book(len(book(0))) + begin(0x10) + sheet + record(0xA))


def compound_file(name, stream):
    """Office's old container with one stream. Its sectors are the table of sectors, the directory, and the stream."""
    end, free, sectors = 0xFFFFFFFE, 0xFFFFFFFF, max(8, len(stream) // 512 + 1)

    def entry(title, kind, child, start, size):
        links = (free, free, child)
        return pack("<64sHBB3I36xIQ", title.encode("utf-16-le"), 2 * len(title) + 2, kind, 1, *links, start, size)

    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack(
        "<16x5H6x9I", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0
    )
    table = pack(f"<{sectors + 2}I", 0xFFFFFFFD, end, *range(3, sectors + 2), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, sectors * 512)
    start = (header + bytes(4)).ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0")
    return start + stream.ljust(sectors * 512, b"\0")


def xlsb(rows):
    def record(kind, data=b""):
        return b"".join(bytes([n] if n < 128 else [n & 127 | 128, n >> 7]) for n in (kind, len(data))) + data

    def text(value):
        return pack("<I", len(value)) + value.encode("utf-16-le")

    def links(**targets):
        each = (f'<Relationship Id="{id}" Type="{_RELATIONS}/{id}" Target="{to}"/>' for id, to in targets.items())
        space = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{space}">{"".join(each)}</Relationships>'

    data = b""
    for line, values in enumerate(rows):
        data += record(0, pack("<I13x", line))
        for column, style, value in _cells(values):
            kind, content = (6, text(value)) if isinstance(value, str) else (5, pack("<d", value))
            data += record(kind, pack("<II", column, style) + content)
    listed = record(156, pack("<II", 0, 1) + text("worksheet") + text("Plan1"))
    styles = b"".join(record(47, pack("<2xH12x", each)) for each in _FORMATS)
    size = record(148, pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    return archive(
        {
            "_rels/.rels": links(officeDocument="xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": links(worksheet="worksheets/sheet1.bin", styles="styles.bin"),
            "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(132),
            "xl/styles.bin": record(278) + record(617, pack("<I", 2)) + styles + record(618) + record(279),
            "xl/worksheets/sheet1.bin": record(129) + size + record(145) + data + record(146) + record(130),
        }
    )


def ods(rows, more=""):
    """`more` is XML to follow the rows."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        if isinstance(value, date):
            return f'<table:table-cell office:value-type="date" office:date-value="{value}"/>'
        number = "" if value is None else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}/>"

    kind, base = "application/vnd.oasis.opendocument.spreadsheet", "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{base}:{name}:1.0"' for name in ("office", "table", "text", "manifest"))
    table = "".join(f"<table:table-row>{''.join(map(cell, values))}</table:table-row>" for values in rows)
    body = f'<office:spreadsheet><table:table table:name="Plan1">{table}{more}</table:table></office:spreadsheet>'
    return archive(
        {
            "mimetype": kind,
            "META-INF/manifest.xml": f"<manifest:manifest {spaces}/>",
            "content.xml": f"<office:document-content {spaces}><office:body>{body}</office:body>"
            "</office:document-content>",
        }
    )
