import base64
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from exitgate.errors import UnreadableContent
from tests.content.editors import Masking
from tests.content.helpers import EMAIL, NAME, PHONE, mask, restore, rewrite, round_trip, shown


def parsed(data):
    return message_from_bytes(data, policy=policy.default)


def contents(data):
    """Everything that a mail program would show."""
    return [
        ([str(value) for value in part.values()], part.preamble, part.get_filename(), text)
        for part in parsed(data).walk()
        for text in [None if part.is_multipart() else part.get_content()]
    ]


def full_mail():
    mail = EmailMessage(policy.SMTP)
    mail["From"] = f'"Holt, Mira" <{EMAIL}>'
    mail["To"] = f"Åsa Lind <asa@example.com>, {EMAIL}"
    mail["Subject"] = f"Grüße an {NAME}, {PHONE}"
    mail.set_content("é" * 12 + f" {PHONE}\n", cte="quoted-printable", charset="iso-8859-1")
    mail.add_alternative(f"<p>{NAME}</p>", subtype="html", cte="base64")
    table = f"a,b\r\n{PHONE},1\r\n".encode()
    mail.add_attachment(table, "application", "octet-stream", filename=f"é {EMAIL}.csv")
    inner = EmailMessage()
    inner["Cc"] = EMAIL
    inner.set_content(PHONE)
    mail.add_attachment(inner)
    mail.preamble = PHONE
    return mail.as_bytes()


def test_every_spot_of_a_mail_is_masked_and_restored():
    data = full_mail()
    masked, restored = round_trip(data, "a.eml", [NAME, "Holt, Mira", "Åsa Lind"])
    for value in ("555-", "example.com", "Mira", "Lind"):
        assert value in str(contents(data))
        assert value not in str(contents(masked))
    mail = parsed(masked)
    assert [(to.display_name, to.addr_spec) for to in mail["To"].addresses] == [
        ("[PERSON-2]", "EMAIL-2@token.invalid"),
        ("", "EMAIL-1@token.invalid"),
    ]
    assert next(mail.iter_attachments()).get_filename() == "é (EMAIL-1).csv"
    assert b"\n" not in masked.replace(b"\r\n", b"")
    assert contents(restored) == contents(data)


def test_a_display_name_is_a_cue_and_an_unchanged_mail_keeps_its_bytes():
    assert shown(full_mail(), "a.eml").spot_of("Åsa Lind").cue == "full name"


def test_a_restored_value_adds_no_header_recipient_or_part():
    data = (
        b"To: [PERSON-1] <a@example.com>, [PERSON-1]\nSubject: [PERSON-1]\n"
        b'Content-Type: multipart/mixed; boundary="b"\n\n--b\n\n[PERSON-1]\n--b--\n'
    )
    value = 'Å", b@example.com\nBcc: c@example.com\n--b\n\nx'
    mail = parsed(restore(data, "a.eml", value))
    assert mail.keys() == ["To", "Subject", "Content-Type"]
    assert [to.addr_spec for to in mail["To"].addresses if to.domain] == ["a@example.com"]
    assert len(mail["To"].addresses) == 2
    assert [part.get_content() for part in mail.iter_parts()] == [value]


def test_an_unreadable_attachment_is_withheld_and_the_mail_is_not_refused():
    mail = EmailMessage()
    mail.set_content("Hello")
    mail.add_attachment(b"\xd0\xcf\x11\xe0" + PHONE.encode(), "application", "msword")
    editor = Masking()
    body, attachment = parsed(rewrite(mail.as_bytes(), "a.eml", editor)).iter_parts()
    assert (body.get_content(), attachment.get_filename()) == ("Hello\n", "withheld.txt")
    assert editor.dropped == [("object", "part 3")]


def test_a_hash_of_the_old_text_does_not_outlive_an_edit():
    data = f"DKIM-Signature: bh=abc\nSubject: Hi\n\n{PHONE}\n"
    assert mask(data, "a.eml") == "Subject: Hi\n\n[PHONE-1]\n"


def b64(text):
    return base64.b64encode(text.encode()).decode()


ENCODED = f"Subject: a\nContent-Transfer-Encoding: base64 \n\n{b64(f'Call {PHONE}')}\n"


@pytest.mark.parametrize(
    "data",
    [
        ENCODED,
        f"From a Tue Mar 5 10:00:00 2024\nTo: b\nSubject: a\n\nHi\n\nFrom a 10:00\n{ENCODED}",
        f"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n{b64(ENCODED)}\n",
        f"Subject: a\nContent-Type: multipart/mixed; boundary=lost\n\n{PHONE}\n",
        f"Subject: a\nContent-Type: text/plain; charset=nonsense\n\n{PHONE}\n",
        f"Subject: {PHONE}\n\nOne header\n",
        f"Subject: {PHONE}\nContent-Type: multipart/mixed\n\né\n",
        f"\ufeff{ENCODED}",
    ],
)
def test_an_irregular_mail_is_still_checked(data):
    editor = Masking()
    masked = rewrite(data, "a.eml", editor)
    assert editor.tokens == {PHONE: "[PHONE-1]"}
    seen = str(shown(masked, "a.eml").seen)
    assert "[PHONE-1]" in seen and PHONE not in seen


def test_an_encrypted_mail_is_refused():
    with pytest.raises(UnreadableContent, match="encrypted_file"):
        mask("Subject: a\nContent-Type: application/pkcs7-mime\n\nMIAG\n", "a.eml")


def test_a_folded_card_is_read_whole():
    card = (
        "BEGIN:VCARD\r\nFN:Kim\r\nNOTE:Call\\n202-55\r\n 5-0143\r\n"
        "X-A;CN=Mira Holt;ENCODING=QUOTED-PRINTABLE:pat=40exa=\r\nmple.com\r\nEND:VCARD\r\n"
    )
    assert mask(card, "a.vcf") == (
        "BEGIN:VCARD\r\nFN:Kim\r\nNOTE:Call\\n[PHONE-1]\r\n"
        "X-A;CN=[PERSON-1];ENCODING=QUOTED-PRINTABLE:[EMAIL-1]\r\nEND:VCARD\r\n"
    )
    assert shown(card, "a.vcf").spot_of("Kim").cue == "full name"
    assert restore("BEGIN:VCARD\nFN:[PERSON-1]\n", "a.vcf", "a,\nTEL:1").endswith(":a\\,\\nTEL:1\n")


@pytest.mark.parametrize("declared", ["", "; charset=us-ascii"])
def test_a_part_with_an_unencoded_file_name_takes_an_accented_value(declared):
    mail = f'From: a\nSubject: b\nContent-Type: text/plain; name="é.txt"{declared}\n\n[PERSON-1]\n'
    restored = parsed(restore(mail.encode(), "a.eml", "Åsa"))
    assert (restored.get_content(), restored.get_filename()) == ("Åsa\n", "é.txt")
