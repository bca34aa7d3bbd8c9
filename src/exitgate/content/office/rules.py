"""The one rule: every text and attribute is read, except what is known to be structure.

The tables name the exceptions, and the strings that are in a language of their own. An entry is
`element`, `element@attribute` or `@attribute`, and may be kept to one family: `sheet:f`.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Reading(Enum):
    UNLISTED = auto()  # read, unless the value itself looks like structure
    STRUCTURE = auto()
    FONT = auto()  # many are named after people
    TEXT = auto()
    FOREIGN = auto()  # not Office's own XML: read, with its name as the cue
    PERSON = auto()
    VALUE = auto()  # text or a number, with a cue nearby
    KEY = auto()
    URL = auto()
    FORMULA = auto()
    FOOTER = auto()
    NUMBER_FORMAT = auto()
    FIELD_CODE = auto()
    SHEET = auto()
    SHEET_OR_TEXT = auto()
    IDENTIFIER = auto()
    STYLE_NAME = auto()
    BASE64 = auto()


class Shape(Enum):
    """What an element means for the line of text around it."""

    OTHER = auto()
    PARAGRAPH = auto()  # of runs
    MIXED = auto()  # a paragraph that holds its text directly
    INLINE = auto()  # inside one of those
    RUN = auto()
    CODE = auto()
    MARK = auto()  # stands for a character
    INSERTED = auto()
    DELETED = auto()
    TABLE = auto()


_READINGS = {
    Reading.STRUCTURE: """
        posOffset colOff rowOff Anchor sqref created modified lastPrinted TotalTime AppVersion
        Application Characters CharactersWithSpaces Words tableStyleId TextHAlign TextVAlign
        filetime trace DigSig odf:generator odf:editing-duration
        @style @path @eqn @fmla @adj @coordsize @coordorigin @wrapcoords @points @from @to @inset
        @textboxrect @connectlocs @connectangles @limo @matrix @offset @position @origin @xrange
        @yrange @colors @fillcolor @strokecolor @color @color2 @opacity @data @spid @ShapeID
        @panose @type @Type @iconSet @script @lang @altLang @bidi
        panose1@val tableStyleInfo@name pivotTableStyleInfo@name
        lsdException@name compatSetting@name gd@name @sqref @ref @spans @activeCell @topLeftCell
        @uri @Ignorable @Requires @ObjectType @ProgID @progId @DrawAspect @classid @documentId
        @hash @salt @hashValue @saltValue @hashData @saltData @password @algorithmName
        @workbookHashValue @workbookSaltValue @revisionsHashValue @revisionsSaltValue
        @textCheckSum @shapeCheckSum dataHash@val sdtdh@val textHash@hashCode
        @storeItemChecksum @cryptProviderType @mods
        layoutNode@name choose@name if@name else@name forEach@name styleLbl@name @forName
        @refForName @presName attrName gallery@val docPartGallery@val
        Relationship@Id Relationship@Type Relationship@Target Relationship@TargetMode
        @ContentType @PartName @Extension
        odf:@d odf:@viewBox odf:@enhanced-path odf:@transform odf:@text-areas odf:@glue-points
        odf:@modifiers odf:equation@formula
        odf:@full-path odf:@media-type odf:config-item@name odf:@protection-key odf:@id odf:@clip
        odf:@change-id odf:@continue-list odf:@rsid odf:@paragraph-rsid
    """,
    Reading.FONT: """
        @typeface @ascii @hAnsi @eastAsia @cs font@name font@val rFont@val sheet:name@val sym@font
        altName@val mathFont@val odf:@font-family odf:@font-name odf:font-face@name
        odf:@font-name-asian odf:@font-name-complex odf:@font-family-asian odf:@font-family-complex
    """,
    Reading.TEXT: """
        t text title subject description keywords category identifier
        @name @descr @title @alt @tooltip @display @displayText @caption @text @string @label
        @prompt @promptTitle @error @errorTitle @comment @altText @altTextSummary @tgtFrame
        alias@val tag@val default@val listEntry@val listItem@value property@value
        lvlText@val tblCaption@val item@n @lastValue @tag
        tblDescription@val statusText@val helpText@val mailSubject@val word:name@val
        odf:@string-value odf:@current-value
    """,
    Reading.PERSON: """
        author creator lastModifiedBy Manager initial-creator printed-by sender-initials
        @author @initials @userName @refreshedBy @userId @user person@displayName cmAuthor@name
        author@name userInfo@name
    """,
    Reading.VALUE: """
        v lpwstr bstr i4 i8 ui4 ui8 int uint r8 decimal odf:user-defined
        s@v n@v d@v @minValue @maxValue @minDate @maxDate docVar@val attr@val filter@val
        customFilter@val inputCells@val @totalsRowLabel odf:@value odf:@date-value
    """,
    Reading.KEY: "tableColumn@name cacheField@name queryTableField@name",
    Reading.URL: "@href @src HyperlinkBase odf:@url",
    Reading.FORMULA: """
        f formula formula1 formula2 definedName calculatedColumnFormula totalsRowFormula oldFormula
        FmlaLink FmlaRange FmlaTxbx FmlaMacro FmlaPict @fmlaLink @fmlaRange @textlink @refersTo
        @linkedCell @listFillRange hyperlink@location cfvo@val sheet:@formula
        odf:@formula odf:@condition odf:@expression odf:condition@value
    """,
    Reading.FOOTER: "oddHeader oddFooter evenHeader evenFooter firstHeader firstFooter",
    Reading.NUMBER_FORMAT: "formatCode @formatCode",
    Reading.FIELD_CODE: "instrText delInstrText @instr",
    Reading.SHEET: "sheet@name sheetName@val sheet:@sheet @oldName @newName odf:table@name",
    Reading.SHEET_OR_TEXT: "lpstr hyperlink@display odf:config-item odf:config-item-map-entry@name",
    Reading.IDENTIFIER: """
        definedName@name table@name table@displayName worksheetSource@name bookmarkStart@name
        hyperlink@anchor slicerCacheDefinition@name slicer@cache
        odf:named-range@name odf:named-expression@name odf:database-range@name
    """,
    Reading.STYLE_NAME: "odf:style@name odf:list-style@name odf:master-page@name",
    Reading.BASE64: "@gfxdata @ink binData fldData binary-data blob oblob ink@i",
    Reading.UNLISTED: "odf:@name",
}
_SHAPES = {
    Shape.PARAGRAPH: "p sheet:si sheet:is sheet:text sheet:rPh word:rt",
    Shape.MIXED: "odf:p odf:h odf:ruby-text :div :p",
    Shape.INLINE: ":font :span :b :i :u :s :a :em :strong :sub :sup",
    Shape.RUN: "t delText",
    Shape.CODE: "instrText delInstrText",
    Shape.MARK: "br cr tab ptab noBreakHyphen sym fldChar odf:s odf:line-break :br",
    Shape.INSERTED: "word:ins word:moveTo",
    Shape.DELETED: "word:del word:moveFrom",
    Shape.TABLE: "tbl odf:table",
    Shape.OTHER: "odf:note odf:note-citation odf:note-body sheet:p",
}
_READING = {entry: kind for kind, entries in _READINGS.items() for entry in entries.split()}
_SHAPE = {entry: kind for kind, entries in _SHAPES.items() for entry in entries.split()}
_FAMILY = re.compile(
    r"(?P<odf>urn:oasis:names:tc:opendocument|urn:org:documentfoundation|urn:openoffice"
    r"|http://openoffice\.org/)"
    r"|(?:http://schemas\.openxmlformats\.org|http://purl\.oclc\.org/ooxml"
    r"|http://schemas\.microsoft\.com/office)/"
    r"(?:(?P<sheet>spreadsheetml|excel)|(?P<word>word(?:processingml)?/)|(?!2006/metadata/prop))"
    r"|urn:schemas-microsoft-com:|http://purl\.org/dc/|http://www\.w3\.org/(?:2001/XMLSchema|2003/InkML)"
)
_ODF_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:"
_NEVER_TEXT = (
    r"\{?[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}\}?"
    r"|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?"
    r"|(?:https?://(?:schemas\.\w+\.\w+|purl\.o\w+|www\.w3\.org|docs\.oasis-open\.org)|urn:microsoft\.com)"
    r"/[\w./#-]*"
)
#: Numbers and lengths, colours, hex ids, keywords, cell references.
is_structural_attribute = re.compile(
    r"-?(?:\d{1,12}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?:%|[a-z]{1,3}|\*)?"
    r"|#?[0-9A-Fa-f]{1,8}|[a-z]+(?:[A-Z][a-z]*|\d{1,3})*+"
    rf"|[A-Z]{{1,3}}\d{{1,7}}|#?_x0000_\w+|R[0-9a-f]{{16,32}}|rId\d+|{_NEVER_TEXT}",
    re.ASCII,
).fullmatch
is_structural_text = re.compile(rf"-?\d{{1,6}}|[Tt]rue|[Ff]alse|{_NEVER_TEXT}", re.ASCII).fullmatch


class Rule(NamedTuple):
    family: str  # empty if the element is not Office's own
    name: str
    shape: Shape
    text: Reading


@lru_cache(4096)
def rule_for(tag: str) -> Rule:
    space, _, name = tag.rpartition("}")
    match = _FAMILY.match(space[1:])
    family = (match.lastgroup or "office") if match else ""
    if not family:
        return Rule("", name, _SHAPE.get(f":{name}", Shape.OTHER), Reading.FOREIGN)
    default = Shape.INLINE if tag.startswith(_ODF_TEXT) else Shape.OTHER
    shape = _SHAPE.get(f"{family}:{name}") or _SHAPE.get(name, default)
    text = _READING.get(f"{family}:{name}") or _READING.get(name, Reading.UNLISTED)
    return Rule(family, name, shape, text)


@lru_cache(16384)
def reading_of(tag: str, attribute: str) -> Reading:
    family, element, shape, _ = rule_for(tag)
    name = attribute.rpartition("}")[2]
    if not family:
        if name in ("href", "src"):
            return Reading.URL
        is_html = shape is not Shape.OTHER and name in ("style", "face", "size", "color")
        return Reading.STRUCTURE if is_html else Reading.FOREIGN
    for entry in f"{family}:{element}@{name}", f"{element}@{name}", f"{family}:@{name}", f"@{name}":
        if entry in _READING:
            return _READING[entry]
    if family == "odf" and re.search("(?:address(?:es)?|ranges?|linked-cell)$", name):
        return Reading.FORMULA
    if family == "odf" and name.endswith(("style-name", "page-name")):
        return Reading.STYLE_NAME
    return Reading.STRUCTURE if name.startswith("rsid") else Reading.UNLISTED
