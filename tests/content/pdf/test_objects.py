import re
import zlib

import pikepdf
import pytest
from pikepdf import Dictionary, Name, String

from exitgate.content import pdf as shape
from exitgate.content.pdf import reader
from exitgate.errors import MissingExtra, UnreadableContent
from tests.content.editors import Masking, Recording, Restoring
from tests.content.pdf.documents import (
    EMAIL,
    PHONE,
    document,
    everything,
    extracted,
    form,
    opened,
    rewrite,
    text,
)


def annotation(**entries):
    def change(pdf, page):
        made = {key: value(pdf) if callable(value) else value for key, value in entries.items()}
        note = pdf.make_indirect(Dictionary({"/Subtype": Name.Text, "/Rect": [0, 0, 400, 150]}))
        for key, value in made.items():
            note[f"/{key}"] = value
        page.Annots = [note]
        pdf.Root.AcroForm = Dictionary(Fields=[note] if "FT" in entries else [])

    return change


def in_root(key, make):
    return lambda pdf, page: pdf.Root.__setitem__(key, make(pdf))


def attachment(name, data):
    return lambda pdf, page: pdf.attachments.__setitem__(name, data)


def xfa(pdf):
    parts = "<xdp>", f"<data><mail>{EMAIL}</mail></data>", "</xdp>"
    return Dictionary(
        XFA=[each for part in parts for each in ("p", pdf.make_stream(part.encode()))]
    )


SPOTS = {
    "note": annotation(Contents=f"Ask {EMAIL}"),
    "author": annotation(T=EMAIL),
    "rich text": annotation(RC="<body><p>pat.lee@<b>example</b>.com</p></body>"),
    "link": annotation(A=Dictionary(S=Name.URI, URI="mailto:pat.lee%40example.com")),
    "appearance": annotation(AP=lambda pdf: Dictionary(N=form(pdf, text(f"({EMAIL}) Tj")))),
    "field": annotation(Subtype=Name.Widget, FT=Name.Tx, T="mail", V=EMAIL),
    "choices": annotation(Subtype=Name.Widget, FT=Name.Ch, Opt=[["a", EMAIL]]),
    "button state": annotation(Subtype=Name.Widget, FT=Name.Btn, V=Name(f"/{EMAIL}")),
    "script": annotation(A=Dictionary(S=Name.JavaScript, JS=r"mail('pat.lee\u0040example.com')")),
    "script stream": annotation(A=lambda pdf: Dictionary(JS=pdf.make_stream(EMAIL.encode()))),
    "XFA": in_root("/AcroForm", xfa),
    "bookmark": in_root("/Outlines", lambda _: Dictionary(First=Dictionary(Title=EMAIL))),
    "page label": in_root("/PageLabels", lambda _: Dictionary(Nums=[0, Dictionary(P=EMAIL)])),
    "layer": in_root("/OCProperties", lambda _: Dictionary(OCGs=[Dictionary(Name=EMAIL)])),
    "structure": in_root("/StructTreeRoot", lambda _: Dictionary(K=Dictionary(Alt=EMAIL))),
    "destination": in_root("/Dests", lambda _: Dictionary({f"/{EMAIL}": [0, Name.Fit]})),
    "XMP": in_root("/Metadata", lambda pdf: pdf.make_stream(f"<x a='{EMAIL}'/>".encode())),
    "unlisted string": in_root("/Ours", lambda pdf: [[pdf.make_indirect(String(EMAIL))]]),
    "unlisted stream": in_root("/Ours", lambda pdf: pdf.make_stream(EMAIL.encode())),
    "property": lambda pdf, _: pdf.docinfo.__setitem__("/Subject", f"메일 {EMAIL}"),
    "property name": lambda pdf, _: pdf.docinfo.__setitem__(f"/{EMAIL}", "yes"),
    "attachment": attachment("a.txt", EMAIL.encode()),
    "attachment name": attachment(f"{EMAIL}.txt", b"Hello"),
    "attached PDF": attachment("a.pdf", document(text(f"({EMAIL}) Tj"), compress_streams=False)),
}


@pytest.mark.parametrize("spot", SPOTS)
def test_every_spot_is_masked_and_restored(spot):
    editor = Masking()
    masked = rewrite(document(change=SPOTS[spot]), editor)
    assert editor.tokens == {EMAIL: "[EMAIL-1]"} and editor.dropped == []
    assert "pat.lee" not in everything(masked) and extracted(masked) == "Order 48213"
    rewrite(rewrite(masked, editor.restoring()), again := Masking())
    assert list(again.tokens) == [EMAIL]


@pytest.mark.parametrize("spot", SPOTS)
def test_a_file_with_nothing_to_change_comes_back_byte_for_byte(spot):
    data = document(change=SPOTS[spot])
    assert rewrite(data, Recording()) is data


@pytest.mark.parametrize(
    "options",
    [
        {"linearize": True},
        {"object_stream_mode": pikepdf.ObjectStreamMode.generate},
        {"encryption": pikepdf.Encryption(owner="no printing", user="")},
    ],
)
def test_every_way_of_saving_is_read_and_gives_the_same_bytes_each_time(options):
    clean, marked = document(**options), document(text(f"({PHONE}) Tj"), **options)
    assert rewrite(clean) is clean
    assert extracted(rewrite(marked)) == "[PHONE-1]" and rewrite(marked) == rewrite(marked)


def test_dates_and_palettes_are_not_taken_for_text():
    def change(pdf, page):
        pdf.docinfo.ModDate = "D:20255501430000Z"
        page.Resources.ColorSpace = Dictionary(C=[Name.Indexed, Name.DeviceGray, 11, PHONE])

    rewrite(document(change=change), editor := Recording())
    assert [shown for shown, _ in editor.seen] == ["Order 48213"]


def test_a_field_and_its_appearance_have_its_name_as_their_cue():
    shown = lambda pdf: Dictionary(N=form(pdf, text("(Jo) Tj")))  # noqa: E731
    field = annotation(Subtype=Name.Widget, FT=Name.Tx, T="surname[0]", V="Jo", AP=shown)
    rewrite(document(change=field), editor := Recording())
    assert [spot.cue for value, spot in editor.seen if value == "Jo"] == ["surname"] * 2


def test_a_restored_value_stays_a_string_in_a_script():
    data = document(change=annotation(A=Dictionary(JS="say('[PERSON-1]')")))
    with opened(rewrite(data, Restoring({"[PERSON-1]": "');x(\"é"}))) as pdf:
        assert pdf.pages[0].Annots[0].A.JS == r"say('\u0027);x(\"\u00e9')"


def test_a_renamed_attachment_can_still_be_found():
    def change(pdf, page):
        for name in "a.txt", "b.txt", f"{EMAIL}.txt":
            pdf.attachments[name] = b"Hello"

    with opened(rewrite(document(change=change))) as pdf:
        assert pdf.attachments["(EMAIL-1).txt"].filename == "(EMAIL-1).txt"


def test_an_attachment_that_cannot_be_read_is_withheld():
    data, editor = document(change=attachment("a.doc", b"\xd0\xcf\x11\xe0 old")), Masking()
    with opened(rewrite(data, editor)) as pdf:
        assert b"withheld" in pdf.attachments["a.doc"].get_file().read_bytes()
    assert editor.dropped == [("object", "attachments")]


def test_another_programs_private_copy_is_withheld():
    def change(pdf, page):
        page.PieceInfo = Dictionary(Editor=Dictionary(Private=pdf.make_stream(b"whole drawing")))

    editor = Masking()
    assert "whole drawing" not in everything(rewrite(document(change=change), editor))
    assert editor.dropped == [("object", "pages")]


def test_a_signature_that_names_its_signer_is_removed():
    def signed(certificate):
        value = Dictionary(ByteRange=[0, 1, 2, 3], Contents=b"\x30\x82\x16" + certificate + b"\0")
        return document(change=annotation(Subtype=Name.Widget, FT=Name.Sig, V=value))

    editor, anonymous = Masking(), signed(b"Example Ltd")
    assert "ByteRange" not in everything(rewrite(signed(EMAIL.encode()), editor))
    assert editor.dropped == [("object", "signature")]
    assert rewrite(anonymous) is anonymous


def updated(data, content):
    """The file with the page's content replaced by appending, as an editor saves it."""
    with opened(data) as pdf:
        number, root, size = pdf.pages[0].Contents.objgen[0], pdf.Root.objgen[0], pdf.trailer.Size
    new = f"{number} 0 obj <</Length {len(content)}>> stream\n{content}\nendstream endobj\n"
    previous = int(re.findall(rb"startxref\s+(\d+)", data)[-1])
    end = (
        f"xref\n{number} 1\n{len(data):010} 00000 n \n"
        f"trailer <</Size {size} /Root {root} 0 R /Prev {previous}>>\n"
        f"startxref\n{len(data) + len(new)}\n%%EOF\n"
    )
    return data + (new + end).encode()


def test_an_earlier_revision_that_holds_a_value_is_dropped():
    data, editor = updated(document(text(f"({PHONE}) Tj")), text("(Gone) Tj")), Masking()
    masked = rewrite(data, editor)
    assert masked.count(b"%%EOF") == 1 and "0143" not in everything(masked)
    assert extracted(masked) == "Gone" and editor.dropped == [("object", "earlier revisions")]


def test_earlier_revisions_with_nothing_to_change_stay():
    data = updated(updated(document(), text("(Second) Tj")), text("(Third) Tj"))
    assert rewrite(data) is data


PACKED = zlib.compress(text(f"({PHONE}) Tj").encode())


@pytest.mark.parametrize(
    "data",
    [
        f"Call {PHONE}\n".encode() + document(),
        document() + f"% {PHONE}\n".encode(),
        document() + b"99 0 obj <</Filter/FlateDecode>> stream\n" + PACKED + b"\nendstream endobj",
        document() + bytes(range(128, 256)) * 8,
        document(change=in_root("/Ours", lambda pdf: pdf.make_indirect(String(PHONE)))).replace(
            b"/Ours 2 0 R", b" " * 11
        ),
        re.sub(
            rb"/Ours \d 0 R",
            b" " * 11,
            document(change=in_root("/Ours", lambda pdf: pdf.make_stream(b"<01020304> Tj"))),
        ),
    ],
    ids=["before", "after", "stray object", "binary", "unused string", "unused page text"],
)
def test_bytes_that_are_no_part_of_the_document_do_not_leave_unread(data):
    masked = rewrite(data)
    assert masked.startswith(b"%PDF") and masked.endswith(b"%%EOF\n") and PACKED not in masked
    assert "0143" not in everything(masked) and "\1\2\3\4" not in everything(masked)
    assert extracted(masked) == "Order 48213"


def test_a_file_with_a_broken_index_is_repaired_and_masked():
    data = re.sub(rb"startxref\s+\d+", b"startxref\n7", document(text(f"({PHONE}) Tj")))
    assert extracted(rewrite(data)) == "[PHONE-1]"


def refusal(data):
    with pytest.raises(UnreadableContent) as caught:
        rewrite(data)
    assert caught.value.__context__ is None
    return caught.value.reason


def test_a_file_that_cannot_be_read_is_refused_with_the_cause():
    assert refusal(document(encryption=pikepdf.Encryption(owner="a", user="b"))) == "encrypted_file"
    assert refusal(b"%PDF-1.7\n" + PHONE.encode()) == "corrupt_file"
    assert refusal(document(text(f"[({PHONE}) oops] TJ"))) == "corrupt_file"


def test_a_page_that_unpacks_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "MAX_CONTENT_BYTES", 1000)
    assert refusal(document(" " * 2000)) == "too_large"
    limits = pikepdf.settings.set_qpdf_limits(flate_max_memory=100_000)
    try:
        assert refusal(document(change=attachment("a.txt", bytes(1 << 20)))) == "too_large"
    finally:
        pikepdf.settings.set_qpdf_limits(**limits)


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setattr(shape, "find_spec", lambda name: None)
    with pytest.raises(MissingExtra, match=r"exitgate\[pdf\]"):
        rewrite(document())


def test_a_form_that_cannot_be_unpacked_is_refused():
    def change(pdf, page):
        page.Resources.XObject = Dictionary(X=form(pdf, PHONE, Filter=Name.Unknown))

    assert refusal(document("/X Do", change)) == "corrupt_file"


def test_a_damaged_drawing_command_is_left_out_and_reported():
    masked = rewrite(document(text(f"(Order) Tj ({PHONE}) Td")), editor := Masking())
    assert extracted(masked) == "Order" and "0143" not in everything(masked)
    assert editor.dropped == [("object", "page 1")]


def test_a_file_that_lost_its_trailer_comes_out_whole():
    data = (
        b"%PDF-1.7\n1 0 obj <</Pages 2 0 R /Type/Catalog>> endobj\n"
        b"2 0 obj <</Count 1 /Kids [3 0 R] /Type/Pages>> endobj\n"
        b"3 0 obj <</Type/Page /Parent 2 0 R /MediaBox [0 0 9 9] /Note (202-555-0143)>> endobj\n"
        b"%%EOF\n"
    )
    with opened(rewrite(data)) as pdf:
        assert pdf.pages[0].Note == "[PHONE-1]" and pdf.get_warnings() == []
