"""Small Office files, built from XML, and ways to look inside them."""

import io
import zipfile

from lxml import etree

from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes
from tests.content.editors import Masking, Recording, Restoring

PHONE = "202-555-0143"
EMAIL = "pat@example.com"
NAME = "Mira Holt"
OOXML = "http://schemas.openxmlformats.org"
ODF = "urn:oasis:names:tc:opendocument:xmlns"
MAIN = f"{OOXML}/spreadsheetml/2006/main"
SPACES = {
    "w": f"{OOXML}/wordprocessingml/2006/main",
    "a": f"{OOXML}/drawingml/2006/main",
    "c": f"{OOXML}/drawingml/2006/chart",
    "p": f"{OOXML}/presentationml/2006/main",
    "m": f"{OOXML}/officeDocument/2006/math",
    "r": f"{OOXML}/officeDocument/2006/relationships",
    "vt": f"{OOXML}/officeDocument/2006/docPropsVTypes",
    "mc": f"{OOXML}/markup-compatibility/2006",
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
    "dc": "http://purl.org/dc/elements/1.1/",
    "next": "http://schemas.microsoft.com/office/word/2040/main",
    "office": f"{ODF}:office:1.0",
    "text": f"{ODF}:text:1.0",
    "table": f"{ODF}:table:1.0",
    "draw": f"{ODF}:drawing:1.0",
    "style": f"{ODF}:style:1.0",
    "manifest": f"{ODF}:manifest:1.0",
    "xlink": "http://www.w3.org/1999/xlink",
}
_DECLARED = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in SPACES.items())
_TYPE = "application/vnd.openxmlformats-officedocument."


def xml(root, body="", attributes=""):
    return f'<?xml version="1.0"?>\n<{root} xmlns="{MAIN}" {_DECLARED} {attributes}>{body}</{root}>'


def links(*targets):
    """Each is (type, target); their ids are rId1 and so on."""
    body = "".join(
        f'<Relationship Id="rId{number}" Type="{SPACES["r"]}/{kind}" Target="{target}"'
        + ' TargetMode="External"' * (":" in target)
        + "/>"
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{body}</Relationships>'


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def package(main, types, parts):
    listed = "".join(f'<Override PartName="/{k}" ContentType="{_TYPE}{v}+xml"/>' for k, v in types)
    content_types = (
        f'<Types xmlns="{OOXML}/package/2006/content-types">'
        '<Default Extension="xml" ContentType="application/xml"/><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{listed}</Types>'
    )
    start = {"[Content_Types].xml": content_types, "_rels/.rels": links(("officeDocument", main))}
    return zipped(start | parts)


def xlsx(rows="", after="", strings="", book="", name="Data", parts=None):
    sheets = f'<sheets><sheet name="{name}" sheetId="1" r:id="rId1"/></sheets>'
    targets = ("worksheet", "worksheets/sheet1.xml"), ("sharedStrings", "sharedStrings.xml")
    own = {
        "xl/workbook.xml": xml("workbook", sheets + book),
        "xl/_rels/workbook.xml.rels": links(*targets),
        "xl/worksheets/sheet1.xml": xml("worksheet", f"<sheetData>{rows}</sheetData>{after}"),
        "xl/sharedStrings.xml": xml("sst", strings),
    }
    types = [
        ("xl/workbook.xml", "spreadsheetml.sheet.main"),
        ("xl/worksheets/sheet1.xml", "spreadsheetml.worksheet"),
        ("xl/sharedStrings.xml", "spreadsheetml.sharedStrings"),
    ]
    return package("xl/workbook.xml", types, own | (parts or {}))


def docx(body="", parts=None):
    own = {"word/document.xml": xml("w:document", f"<w:body>{body}</w:body>")}
    types = [("word/document.xml", "wordprocessingml.document.main")]
    return package("word/document.xml", types, own | (parts or {}))


def pptx(body="", parts=None):
    slide = xml("p:sld", f"<p:cSld><p:spTree>{body}</p:spTree></p:cSld>")
    own = {"ppt/presentation.xml": xml("p:presentation"), "ppt/slides/slide1.xml": slide}
    return package("ppt/presentation.xml", [], own | (parts or {}))


def odf(body, kind="text", parts=None, entries=""):
    media = f"application/vnd.oasis.opendocument.{kind}"
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    parts = {"content.xml": xml("office:document-content", content), **(parts or {})}
    entries += "".join(
        f'<manifest:file-entry manifest:full-path="{name}" manifest:media-type="{media}"/>'
        for name in ("/", *parts)
    )
    listing = {"META-INF/manifest.xml": xml("manifest:manifest", entries)}
    return zipped({"mimetype": media} | parts | listing, zipfile.ZIP_STORED)


def runs(*texts):
    return "".join(f"<w:r><w:t>{text}</w:t></w:r>" for text in texts)


def rewrite(data, editor):
    return rewrite_bytes(data, Decoding(editor), "file")


def mask(data, **options):
    return rewrite(data, Masking([NAME], **options))


def restore(data, value):
    return rewrite(data, Restoring({"[PERSON-1]": value}))


def round_trip(data):
    editor = Masking([NAME])
    masked = rewrite(data, editor)
    return masked, rewrite(masked, editor.restoring())


def shown(data):
    editor = Recording(passing=("picture", "thumbnail", "object"))
    assert rewrite(data, editor) is data
    return editor


def find(data, part, path):
    """The result of an XPath in a part, where `x:` is the spreadsheet's namespace."""
    return etree.fromstring(unzipped(data)[part]).xpath(path, namespaces=SPACES | {"x": MAIN})


def words(data):
    """All that a file says: its names, and each part's attributes and its text joined."""
    said = []
    for name, content in unzipped(data).items():
        said.append(name)
        if content.startswith(b"PK"):
            said.append(words(content))
        elif name.endswith((".xml", ".rels", ".vml")):
            root = etree.fromstring(content)
            said += [*root.xpath("//@* | //comment()/self::node()"), "".join(root.itertext())]
        else:
            said.append(content.decode("latin-1"))
    return "\n".join(map(str, said))
