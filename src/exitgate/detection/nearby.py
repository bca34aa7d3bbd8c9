"""Numbers and dates that a word close by gives away: "call me at", "passport no.", "born on"."""

import re
from typing import NamedTuple

from exitgate.detection import lexicon
from exitgate.detection.numbers import END, passes_luhn
from exitgate.detection.phones import EXTENSION, digits
from exitgate.detection.spans import Found, Rule
from exitgate.detection.triggers import on

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    r"\d{4}(?:[-/.] ?)\d\d?[-/.] ?\d\d?|\d\d?[-/. ]\d\d?[-/. ](?:19|20)\d\d"
    r"|\d\d?[-/.]\d\d?[-/.]\d\d"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY}(?: of |[ -])?{_MONTH},?[ -]?\d\d(?:\d\d)?"
    r"|\d\d(?:\d\d)?년 ?\d\d?월 ?\d\d?일생?|(?:19|20)?\d\d[01]\d[0-3]\d"
)
_DATE = re.compile(rf"(?:{DATE})(?!\d)")
_CALENDAR = re.compile(
    r"(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d(?: \d\d)?|[0-3]?\d([-/.])[0-3]?\d\2(?:19"
    r"|20)\d\d(?: \d\d)?"
    r"|(?:19|20)\d\d(?: ?[-/] ?| )(?:19|20)\d\d|\d+\.\d{1,2}|\d{1,3}(?:\.\d{1,3}){3}"
)
_PHONE = re.compile(
    rf"(?:\+ ?)?(?:\(\+?\d{{1,5}}\)[ .-]?)?\d{{1,15}}(?:(?:[ ./-]"
    rf"| ?\(\d{{1,4}}\) ?)\d{{1,10}}){{0,6}}"
    rf"{EXTENSION}{END}"
)
_CARD = re.compile(rf"\d{{12,19}}{END}|\d{{4}}(?:[ -]\d{{3,6}}){{2,4}}{END}")
_CODE = re.compile(
    r"(?:[A-Z]{1,2} (?=\d))?[A-Za-z]{0,6}-?\d[A-Za-z0-9]{0,33}+"
    r"(?:[-./][A-Z0-9]{1,16}+(?![a-z])| (?:\d{2,8}+(?![-/.:,]\d|[a-z가-힣%])"
    r"|[A-D]\b(?! [a-z]))){0,8}"
)
_UNIT = re.compile(r" ?(?:%|원|만원|달러|USD|EUR|KRW|dollars|times|users|items|units)|,\d{3}\b")

#: Words that may stand between a cue and its value without changing the subject.
_FILLERS = lexicon.words(
    "s number numbers no nr num id is was are of the my your his her their our a an with which as "
    "at on me us him them to for it type str string td th b strong span value code new old card "
    "account details and reads be will has been changed updated now here this that under via "
    "primary home work office direct line nbsp i m am d o identification date birth"
)
_KOREAN_FILLER = re.compile(
    r"(?:번호|증|은행|뱅크|등록|[은는이가을를의로도]|입니다|앞|자리|휴대|자택|직장|본인)+"
    r"|\w{1,6}(?:은행|뱅크|카드)"
    r"|국민|신한|우리|하나|기업|농협|서울|부산|경기|강원|충북|충남|전북|전남|경북|경남|제주|대구"
    r"|인천|광주|대전|울산"
)
#: Words that give the number to something else.
_OTHERS = re.compile(
    r"order|invoice|\bids?\b|_id|ref|ticket|case|track|amount|balance|total|price|cost|fee|sku"
    r"|serial"
    r"|model|routing|zip|\bpin|code|version|count\b|transaction|limit|policy|record|time|date|\bsum"
    r"|[$€£₩¥#]|주문|금액|잔액|접수|승인|사업자|법인|송장|우편"
)
_GAP = re.compile(r"[^0-9\0\1]{0,64}+(?=[0-9](?:[^0-9]{0,3}+[0-9]){3})")
_WORD = re.compile(r"[^\W_]+")
_BREAK = re.compile(r"[.!?;,]\s|[\n,|{}]|다\.")
_NEXT_FIELD = re.compile(r"""\n[^\n]*[:=|]|["'], ?["']""")
_LEAD = re.compile(r"(?:(?<![A-Za-z])[A-Z]{1,6}-?|(?<![A-Za-z])[A-Z]{2} |(?<![A-Za-z])[a-z]{1,2})$")


class _Gap(NamedTuple):
    start: int  # of the value
    tight: bool  # nothing but fillers
    words: list[str]


def _gap(text: str, end: int, *, letters: bool = False) -> _Gap | None:
    """The way from a cue to the next number, unless the subject changes on it."""
    match = _GAP.match(text, end)
    if not match:
        return None
    between = match[0]
    if between[-1:] in "+(" or between.endswith("+ "):
        between = between.rstrip("+( ") if "+" in between[-2:] else between[:-1]
        between = match[0][: len(between) + match[0][len(between) :].startswith(" ")]
    elif letters and (lead := _LEAD.search(between, len(between) - 7)):
        between = between[: lead.start()] if lead[0] not in ("ID ", "NO ", "IS ") else between
    elif between[-1].isascii() and between[-1].isalpha():
        return None
    start = end + len(between)
    if "<" in between or ">" in between:
        if re.search(r"<(?!/|(?:t[dh]|b|strong|span|p|br|dd|div|value)\b)", between):
            return None  # another element's value
        between = re.sub(r"<[^<>]*>|^[^<>]*>", " ", between)
    between = between.lower()
    words = _WORD.findall(between)
    if _FILLERS.issuperset(words) or all(
        word in _FILLERS or _KOREAN_FILLER.fullmatch(word) for word in words
    ):
        if between.rstrip()[-1:] in ("$", "€", "£", "₩") or _NEXT_FIELD.search(between):
            return None
        return _Gap(start, True, words)
    stated = words[:1] in (["number"], ["no"]) and words[-1] == "is"  # "number for this order is"
    if len(words) > 6 or (_OTHERS.search(between) and not stated) or _BREAK.search(between):
        return None
    return _Gap(start, False, words)


def _value(shape: re.Pattern[str], text: str, gap: _Gap | None) -> str:
    """The value after the gap; empty if there is none, or it is a date or an amount."""
    match = gap and shape.match(text, gap.start)
    if not match or _CALENDAR.fullmatch(match[0]) or _UNIT.match(text, match.end()):
        return ""
    return match[0]


def _phone_at(text: str, gap: _Gap, *, sure: bool) -> Found | None:
    if text[gap.start] == "(" and not _PHONE.match(text, gap.start):
        gap = gap._replace(start=gap.start + 1)
    value = _value(_PHONE, text, gap)
    if not 7 <= len(digits(value.partition("x")[0])) <= 15:
        return None
    leads_up = gap.words[-1:] in (["at"], ["on"], ["to"], ["me"], ["number"], ["is"])
    if (sure and gap.tight) or leads_up or (not value.isdigit() and (sure or gap.tight)):
        return gap.start, gap.start + len(value), "PHONE"
    return None


def _phone(text: str, _: int, end: int) -> Found | None:
    gap = _gap(text, end)
    return _phone_at(text, gap, sure=True) if gap else None


def _maybe_phone(text: str, _: int, end: int) -> Found | None:
    gap = _gap(text, end)
    return _phone_at(text, gap, sure=False) if gap else None


_PHONE_BEFORE = re.compile(r"(?<![\w.-])(\(?\d[\d ().-]{5,18}\d)(?: \(|[ -])$")


def _phone_label(text: str, start: int, end: int) -> Found | None:
    """A signature block puts the label on either side: `Desk: 555 0143`, `555 0143 (fax)`."""
    if text[start - 2 : start - 1].isdigit() or text[start - 3 : start - 2].isdigit():
        match = _PHONE_BEFORE.search(text, start - 24, start)
        if match and len(digits(match[1])) > 6 and not _CALENDAR.fullmatch(match[1]):
            return (*match.span(1), "PHONE")
    return _phone(text, start, end) if text[end : end + 1] == ":" else None


def _card(text: str, _: int, end: int) -> Found | None:
    gap = _gap(text, end)
    value = _value(_CARD, text, gap)
    if gap and 12 <= len(number := digits(value)) <= 19 and (gap.tight or passes_luhn(number)):
        return gap.start, gap.start + len(value), "CARD"
    return None


def _code(kind: str, fewest: int, *, loose: int) -> Rule:
    """`loose` is how many digits a value needs when other words stand between."""

    def rule(text: str, _: int, end: int) -> Found | None:
        gap = _gap(text, end, letters=True)
        value = _value(_CODE, text, gap)
        if not gap or len(digits(value)) < (fewest if gap.tight else loose):
            return None
        if kind == "ACCOUNT" and gap.words[:1] == ["id"]:  # a key in somebody's database
            return None
        if kind == "ACCOUNT" and not gap.tight and gap.words[0] != "number" and len(value) < 10:
            return None
        return gap.start, gap.start + len(value), kind

    return rule


_BIRTH_GAP = re.compile(r"(?:[^\d\0\1.]|\.(?! [A-Z])){0,48}?" + rf"(?<![A-Za-z0-9])({DATE})(?!\d)")
_OTHER_DATE = re.compile(
    r"date|\bon\b.*\bon\b|party|died|[a-z]{3}\W*:.*:|[,\n].*\w.*:|일자|일:", re.S
)


def _birth(text: str, _: int, end: int) -> Found | None:
    match = _BIRTH_GAP.match(text, end)
    if not match or _OTHER_DATE.search(text[end : match.start(1)].lower().removeprefix("_date")):
        return None
    return (*match.span(1), "DATE_OF_BIRTH")


_DATE_BEFORE = re.compile(rf"(?<!\d)({DATE})\.? ?$")


def _birth_before(text: str, start: int, _: int) -> Found | None:
    match = _DATE_BEFORE.search(text, start - 16, start)
    return (*match.span(1), "DATE_OF_BIRTH") if match else None


_BANK = re.compile(
    r"(?<![가-힣A-Z])(?:[A-Z]{0,3}[가-힣]{0,5}(?:은행|뱅크|증권|금고)|(?:NH)?농협|수협|신협|우체국"
    r"|(?:KB)?국민|신한|우리|하나|기업|카카오|토스) ?$"
)


def _korean_account(text: str, start: int, end: int) -> Found | None:
    """A Korean account number is written, and only makes sense, with its bank."""
    if text.startswith("증권번호", start):  # an insurance policy
        return None
    span = (_banked if text[start:end] in _BANK_WORDS else _account)(text, start, end)
    bank = span and _BANK.search(text, span[0] - 14, span[0])
    return (bank.start(), span[1], "ACCOUNT") if span and bank else span


_LICENCE = re.compile(r"[가-힣]{2} ?\d\d-\d{6}-\d\d(?![\d-])")


def _korean_licence(text: str, start: int, _: int) -> Found | None:
    match = _LICENCE.match(text, start)
    return (*match.span(), "NATIONAL_ID") if match else None


_BANK_WORDS = "국민 신한 우리 하나 기업 카카오 토스 증권 입금 송금 이체"
_LICENCE_AREAS = "서울 부산 경기 강원 충북 충남 전북 전남 경북 경남 제주 대구 인천 광주 대전 울산"
_banked = _code("ACCOUNT", 10, loose=11)
_account = _code("ACCOUNT", 6, loose=8)
_national_id = _code("NATIONAL_ID", 5, loose=7)

PHONE_WORDS = (
    "phone_ phones_ phonenumber phoneno _phone0 _tel_ _tel0 _mobile_ _mobilenumber _cell_ _fax_ "
    "_faxnumber _ph_ _mob_ _whatsapp_ _msisdn_ _contact_number_ _contact_no_ _telefon_ _hotline_"
)
TRIGGERS = [
    *on(_phone, PHONE_WORDS),
    *on(
        _maybe_phone,
        "_call_ _calls_ _called_ _calling_ _dial_ _text_me_ _texts_ _sms_ _messages_ _message_me_ "
        "_reach_ _reached_ _reachable_ _contact_ _contacted_ _answering_ _ring_ _callback_ "
        "_my_number_ _his_number_ _her_number_ _new_number_ _registered_ _voicemail_",
    ),
    *on(_phone_label, "_office_ _desk_ _home_ _work_ _fax_ _mobile_ _cell_ _direct_"),
    *on(_card, "card_ _cards_ cardnumber cardno _cc_ _ccn_ _visa_ _amex_ _maestro_ _pan_"),
    *on(_account, "_account_ accountnumber accountno bankaccount _acct_ _a_c_ _acc_no_ _bban_"),
    *on(_code("IBAN", 10, loose=14), "_iban_"),
    *on(
        _national_id,
        "_ssn_ _ssn0 _ss_no_ _social_security_ socialsecurity _social_insurance_ _my_social_ "
        "_itin_ _tin_ _national_id_ nationalid_ _national_insurance_ _national_identi _tax_id_ "
        "_taxid_ _nino_ _tax_identification_ _taxpayer_id_ _taxpayer_identification_ _id_card_ "
        "_identity_card_ _identity_document_ _identity_number_ _personal_id_ passport_ passportn "
        "_dl_ _nric_ _rrn_ _aadhaar_ _aadhar_ _pesel_ _bsn_ _dni_ _nie_ _cpf_ _nhs_ "
        "_personnummer_ _codice_fiscale_ _steuer_id_ _resident_registration_ _sin_number_ "
        "_state_id_",
    ),
    *(
        (f"{who}{gap}licen{letter}e{number}", _national_id)
        for who in ("driver", "drivers", "driver s", "driving")
        for gap in ("", " ", "  ")
        for letter in "cs"
        for number in (" ", "number")
    ),
    *on(_birth, "_birth_ ofbirth_ birthdate_ _birthday_ _born_ _dob_ _d_o_b_"),
]
KOREAN_TRIGGERS = [
    *on(_phone, "전화 연락처 휴대폰 핸드폰 팩스 대표번호 고객센터 콜센터 연락망"),
    *on(_maybe_phone, "문의 연락 문자 상담 센터 직통"),
    *on(_card, "카드"),
    *on(_korean_account, f"계좌 통장 은행 뱅크 농협 수협 신협 우체국 새마을금고 {_BANK_WORDS}"),
    *on(_korean_licence, _LICENCE_AREAS),
    *on(_national_id, "주민등록 주민번호 외국인등록 외국인번호 여권 면허번호 운전면허 거소신고"),
    *on(_birth, "생년월일 생일 출생"),
    *on(_birth_before, "생 출생"),
]
