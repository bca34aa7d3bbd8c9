"""Korean names and addresses.

A name is a surname and two syllables that are usual in given names, perhaps with a particle or a
title attached. Many ordinary words have that shape, so the dictionary and the context have a say.
"""

import re

from exitgate.detection import lexicon
from exitgate.detection.cues import KOREAN_PEOPLE
from exitgate.detection.spans import Found

_SURNAMES = {
    surname: weight
    for weight, surnames in {
        -1.0: "가간갈감경계공국금기나단당도동라마맹명모목반방범복봉부빈사상석선설소승시어여연염예"
        "옥온왕용원위음인제지진천추탁태편표피하함현형호",
        0.5: "강고곽구권길남노류문민배백변서성손송신심안양엄오우유윤임장전정조주차채한허홍황",
        1.0: "이최",
        2.5: "김박",
    }.items()
    for surname in surnames
}
_LONG_SURNAMES = ("남궁", "황보", "제갈", "선우", "독고", "사공", "서문")
_TITLES = (
    "님|씨|귀하|고객|환자|선생|교수|박사|대표|사장|회장|이사|전무|상무|부장|차장|과장|팀장|실장"
    "|대리|주임|사원"
    "|원장|소장|국장|기자|의원|장관|차관|대통령|총리|감독|선수|작가|변호사|검사|판사|간호사"
    "|매니저|책임|선임"
    "|연구원|주무관|학생|위원|경위|경사|경장|순경|형사|상담사|기사|드림|올림|배상|여사|후보|코치"
    "|아나운서"
)
_PARTICLES = (
    "은|는|이|가|을|를|의|에게|에게서|께|께서|한테|와|과|도|만|랑|이랑|으로|로|이며|이고|이다"
    "|입니다|이에요|예요"
    "|이라고|라고|이라는|라는|이가|이는|이를|이의|으로부터|로부터|보다|처럼|인데|인데요|였다"
    "|이었다|아|야|군|양"
)
_WORD = re.compile(rf"[{''.join(_SURNAMES)}독](?<![가-힣0-9].)[가-힣]{{1,11}}+")
_ENDING = re.compile(rf"(?:{_PARTICLES})?[는도]?|(?P<title>{_TITLES})[가-힣]*")
_TITLE_AFTER = re.compile(
    rf" (?:{_TITLES}|[군양](?![가-힣]))| ?\((?:인|印|서명|[남여MF][,)/ ]|만? ?\d\d세|\d\d[,)·]"
    rf"|01\d-|\d{{6}}-)|[ ,/|\t]+(?:01\d-|\d{{6}}-)"
)
_ROLE_BEFORE = re.compile(
    rf"(?:{KOREAN_PEOPLE}|{_TITLES}|[가-힣][팀과]|서명|수신|발신|작성|성명|성함|이름|본인|담당"
    r"|저는|배우|가수|[가-힣][인자]|[의사원관]|아들|딸|남편|아내|부|모)"
    r"[명은는]?\)?(?:(?P<label> ?[:|▶] *)| +|\()$"
)
# Weights are log odds, rounded from a logistic fit.
_ENOUGH = 0.4
_TITLED, _LABELLED, _AFTER_ROLE, _ENDS_A_LINE = 2.4, 2.0, 0.5, 1.4
_RARE = -3.5
_WORD_ENDINGS = "은는이가을를의에와과도만로하해한할된인적성상중시일자용별후전서직분"


def scan(text: str, found: list[Found]) -> None:
    for match in _WORD.finditer(text):
        if size := _name_size(text, match):
            found.append((match.start(), match.start() + size, "PERSON"))
    for anchor in _NUMBERED.finditer(text):
        if span := _address(text, anchor):
            found.append(span)


def _name_size(text: str, match: re.Match[str]) -> int:
    word = match[0]
    for size in (4, 3, 2) if word.startswith(_LONG_SURNAMES) else (3, 2):
        ending = _ENDING.fullmatch(word, size) if len(word) >= size else None
        if not ending:
            continue
        weight = _weight(word[:size])
        if weight + _TITLED + _LABELLED < _ENOUGH:
            continue
        bare, end = len(word) == size, match.end()
        if ending["title"] or (bare and _TITLE_AFTER.match(text, end)):
            weight += _TITLED
        elif (bare and text[end : end + 1] in "\0\r\n)") or word.endswith("입니다"):
            weight += _ENDS_A_LINE
        if role := _ROLE_BEFORE.search(text, match.start() - 10, match.start()):
            weight += _LABELLED if role["label"] else _AFTER_ROLE
        if weight >= _ENOUGH and not _PROVINCE.match(word):
            return size
    return 0


def _weight(name: str) -> float:
    """How much the syllables speak for a name, context aside."""
    lists = lexicon.korean()
    surname = 2.0 if name.startswith(_LONG_SURNAMES) else _SURNAMES.get(name[0], _RARE)
    last = lists.second.get(name[-1], _RARE) / 2
    if len(name) == 2:
        return -9 if name in lists.words else surname + last - 4
    weight = (
        surname + lists.first.get(name[-2], _RARE) / 3 + last + 1.7 * (name[-2:] in lists.given)
    )
    if name in lists.words:
        weight -= 3.5
    if name[:2] in lists.words and len(name) == 3:
        weight -= 4 if name[2] in _WORD_ENDINGS else 1
    return weight


def is_name(value: str) -> bool:
    name = value.replace(" ", "")
    return 1 < len(name) < 5 and _weight(name) + _TITLED + _LABELLED >= _ENOUGH


def after_label(text: str, at: int, value: str) -> Found | None:
    """After "성명:". A foreign name has several words, none of them in the dictionary."""
    first, *rest = value.split(" ")
    if first in lexicon.NOBODY or (first[0] in _SURNAMES and len(first) > 3):
        return None  # perhaps with a particle, which `scan` knows how to leave out
    if len(first) > 1 and first in lexicon.korean().words and not is_name(first):
        return None
    if rest and (
        (first in lexicon.korean().words and len(first) > 1 and first[0] in _SURNAMES)
        or (is_name(first) and len(first) > 2)
        or any(len(word) > 3 or _TITLE_AFTER.match(f" {word}") for word in rest)
    ):
        value = first
    return (at, at + len(value), "PERSON") if len(value) > 1 else None


_PROVINCES = (
    "(?:서울|부산|대구|인천|광주|대전|울산|세종|경기|강원|충청[남북]|충[남북]|전라[남북]|전[남북]"
    "|경상[남북]|경[남북]|제주)"
    "(?:특별자치[시도]|특별시|광역시|시|도)?"
)
_PROVINCE = re.compile("경상[남북]|전라[남북]|강원도|경기도|제주도|서울시")
_NUMBERED = re.compile(
    r"[로길동리가] ?(?:산 ?)?\d{1,5}(?:번?[가-힣]?길 ?\d{1,4})?(?:-\d{1,4})?"
    r"(?:번지)?+(?![\d,.]?\d|[년월일시분초명개원만천억%건회차세살배위점종급호층동])"
)
_DISTRICTS = re.compile(
    rf"(?<![가-힣])(?P<province>{_PROVINCES} )?(?P<districts>(?:[가-힣]{{1,5}}[시군구] ){{0,2}})"
    r"(?:[가-힣]{1,5}\d?[읍면동] )?(?P<road>\d?[가-힣][가-힣\d.·]{0,11})$"
)
_UNIT = r"(?:제|지하 ?)?(?:[A-Za-z]?\d{1,4}(?:-\d{1,4})?|[A-Za-z가나다라])(?:동|층|호|단지|차|룸)"
_DETAIL = re.compile(
    rf"(?:,? (?:[가-힣A-Za-z][가-힣A-Za-z\d]{{0,15}} ){{0,3}}?{_UNIT}(?: ?{_UNIT}){{0,3}}){{0,2}}"
    r"(?:, \d{1,4}-\d{3,4}(?![\d-])|,? [가-힣A-Za-z]{0,12}(?:빌딩|타워|아파트|빌라|오피스텔))?"
    r"(?: ?\([가-힣\d]{1,6}[동가리](?:,? [가-힣A-Za-z\d ]{1,20})?\))?"
)


def _address(text: str, number: re.Match[str]) -> Found | None:
    head = _DISTRICTS.search(text, number.start() - 48, number.start())
    detail = _DETAIL.match(text, number.end())
    if not head or not detail:
        return None
    # "...으로 3" and "...가 5" are everywhere, so a district or a flat number has to agree.
    signs = bool(head["province"]) + head["districts"].count(" ") + bool(detail[0])
    road = head["road"] + number[0][0]
    if road.endswith("으로") or not signs:
        return None
    if signs == 1 and (number[0][0] in "가리" or (len(road) < 3 and not head["province"])):
        return None
    return head.start(), detail.end(), "ADDRESS"
