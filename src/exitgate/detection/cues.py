"""What a JSON key, a column header or a form's label says about the value under it."""

import functools
import re

from exitgate.detection.folding import fold

#: Cues that do not settle the matter: the value has to look the part too.
NAME, TOKEN, KEY, COOKIE, ACCOUNT = "name?", "token?", "key?", "cookie?", "account?"

#: A cue under which a word that could be a name is not one.
THING = "thing"

_PEOPLE = (
    "customer|client|patient|contact|employee|person|member|owner|holder|guest|passenger|student"
    "|applicant|candidate|recipient|sender|author|manager|buyer|beneficiary|payee|payer|driver"
    "|doctor|physician|spouse|parent|mother|father|child|guardian|borrower|insured|subscriber"
    "|attendee|signer|signatory|witness|assignee|requester|reporter|reviewer|approver|supervisor"
    "|landlord|resident|staff|teacher|traveller|traveler|nominee|donor|claimant|kin|people"
)
KOREAN_PEOPLE = (
    "고객|환자|회원|직원|사원|학생|담당자|대표자|신청인|신청자|예금주|수령인|수취인|받는 ?(?:분"
    "|사람)"
    "|보내는 ?(?:분|사람)|보호자|작성자|계약자|가입자|주문자|구매자|예약자|임대인|임차인|근로자"
    "|지원자"
    "|소유자|명의자|납세자|세대주|배우자|대리인|보증인|피보험자|수익자|후보자|수신자|발신자"
    "|참석자|민원인"
)
_CUES = {
    "": r"(?:mac|web|wallet|url|server|host|memory|base|contract|bind|listen|link"
    r"|site) ?addr(?:ess)?"
    r"|(?:page|next|continuation|sync|cursor|max|stop|eos|bos|pad|idempotency|cancel\w*) ?token"
    r"|\b(?:has|is|use|show|require|requires|reset|forgot|change|verify) (?:\w+ )?\w+"
    r"|(?:홈페이지|웹|사이트|서버|인터넷) ?주소",
    "EMAIL": r"e ?mail(?: ?addr(?:ess)?)?|\bmail|메일(?: ?주소)?|전자 ?우편",
    "IP": r"\bi ?p(?: ?v)?(?: ?addr(?:ess)?)?|remote ?addr|(?:\bip|아이피) ?주소",
    "PHONE": r"(?<!head)(?<!micro)(?<!smart)(?<!ear)(?<!\bi)phone|\b(?:tel|mobile|mob|cell|fax|ph)"
    r"|msisdn|whats ?app|telefon[eo]?|contact ?(?=#)|caller(?: id)?"
    r"|전화|연락처|휴대폰|핸드폰|팩스|\b폰|연락망",
    "CARD": r"(?:credit|debit|payment|bank) ?card|\bcard|\bcc ?(?=#)|\bpan|카드",
    "IBAN": r"\biban|international bank account",
    "ACCOUNT": r"(?:account|acct|\bacc|\ba c) ?(?=#)|bank ?(?:account|acct)|\bbban|계좌|통장",
    ACCOUNT: r"(?:^|\b(?:from|to|source|destination|debit|credit|checking|savings|rows?|items?"
    rf"|{_PEOPLE}) )(?:account|acct)",
    "NATIONAL_ID": r"\b(?:ssn|sin|nino|rrn|nric|itin|tin|bsn|dni|cpf|pesel|aadhaa?r|dl ?(?=#))"
    r"|social ?(?:security|insurance)|national ?(?:id\w*|insurance)|passport(?: ?id)?"
    r"|driv(?:ers?|er s|ing) ?licen[cs]e(?: ?id)?|tax(?:payer)? ?id\w*|id(?:entity)? ?(?:card"
    r"|document)"
    r"|resident registration|주민(?: ?등록)?|외국인 ?등록|여권|운전 ?면허증?",
    "DATE_OF_BIRTH": r"\bd ?o ?b|date ?of ?birth|birth ?(?:date|day|dt)|\bborn(?: on)?|\bbday"
    r"|생년월일|생일|출생일",
    "SECRET": r"pass ?(?:word|wd|phrase|code)|\b(?:pw|pwd)|(?:db|user|smtp|admin|mail) ?pass"
    r"|비밀 ?번호|비번|패스워드|\b암호",
    KEY: r"(?:api|secret|private|access|auth|signing|encryption|master|account|subscription|app)"
    r" ?key|secret|secret key base|(?:access|refresh|auth|api|bearer|session|bot|private|id) ?token"
    r"|authorization|api ?키|인증 ?키|시크릿",
    TOKEN: r"token|credentials?|\bauth|jsessionid|phpsessid|토큰",
    COOKIE: r"cookies?",
    "PERSON": r"(?:first|last|middle|given|family|full|sur|maiden|legal|fore|nick|real|preferred"
    r"|\b[fl]"
    rf"|{_PEOPLE})(?:s| s)? ?name(?: ?(?:fe)?male| ?nonbinary)?|\bname (?:first|last|given|family"
    r"|middle|full)"
    rf"|card ?holder|account ?holder|name (?:on card|of (?:the )?(?:{_PEOPLE}))"
    rf"|성명|성함|실명|예금주|(?:{KOREAN_PEOPLE}) ?(?:명|이름)",
    NAME: r"^names?|(?:user|display|account|billing|shipping|profile|data|rows?|items?"
    r"|results?) ?name"
    rf"|(?:{_PEOPLE})s?|\b(?:by|to|from|user|agent|rep|attn|signature|first|last)|이름"
    rf"|{KOREAN_PEOPLE}",
    "ADDRESS": r"addr(?:ess(?:es)?)?(?: ?line)?|\bstreet(?: ?name)?|residence"
    r"|주소지?|거주지|배송지|소재지",
}
#: `#` stands for "number", which some cues need and the others may have.
_MEANING = [(kind, f"(?:{cue})(?: ?#)?$") for kind, cue in _CUES.items()]
_THINGS = re.compile(
    r"\b(?:product|item|company|business|organi[sz]ation|org|brand|model|bank|store|plan|city|town"
    r"|state|province|county|country|region|colou?r|month|category|manufacturer|application|app"
    r"|airport|tool|function|package|font|time ?zone)(?: ?name)?$|(?:상품|제품|회사|품목|도시"
    r"|지역) ?(?:명|이름)?$"
)
_NAMED_THINGS = re.compile(r"(?:file|table|column|project|repo\w*|class|host|domain|team)s? name$")
_HUMPS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NOISE = re.compile(r"[\W\d_]+")
_ASIDE = re.compile(r"\([^)]*\)")
_TAIL = re.compile(r"(?: (?:value|text|raw|primary|home|work|formatted|list|e|confirm\w*))+$")
_NUMBER = re.compile(
    r"(?: ?(?:numbers?|num|nbr)| no| nr|(?<!비밀)(?<!비밀 ) ?번호|(?<=phone|.card)no)$"
)


@functools.cache
def _meanings() -> list[tuple[str, re.Pattern[str]]]:
    return [(kind, re.compile(cue)) for kind, cue in _MEANING]


@functools.lru_cache(maxsize=4096)
def meaning(cue: str) -> str:
    """The kind that a cue announces, one of the weaker cues above, or nothing."""
    cue = fold(cue[-80:])[0]
    return _meaning(_ASIDE.sub(" ", cue)) or (_meaning(cue) if "(" in cue else "")


def _meaning(cue: str) -> str:
    words = _NOISE.sub(" ", _HUMPS.sub(" ", cue.replace("#", " no "))).lower().strip()
    words = _NUMBER.sub(" #", _TAIL.sub("", words))
    if _THINGS.search(words):
        return THING
    for spelling in (words, words[:-1]) if words.endswith("s") else (words,):
        for kind, pattern in _meanings():
            if pattern.search(spelling):
                return "" if kind in ("PERSON", NAME) and words.endswith("#") else kind
    # Under a parent that says nothing, the key speaks for itself.
    return NAME if cue.lower().endswith(".name") and not _NAMED_THINGS.search(words) else ""
