"""German writes every noun with a capital, and the word lists take many of them for surnames.

So a name guessed among German words is judged again. It is dropped only on a sign that it is a
noun: an article before it, a noun's ending, or its place among the commonest nouns.
"""

import re
from bisect import bisect_left

from exitgate.detection import lexicon
from exitgate.detection.lexicon import words
from exitgate.detection.name_context import is_titled
from exitgate.detection.spans import Found
from exitgate.detection.triggers import on

#: Not a kind: the mark of a word that is frequent in German and rare elsewhere.
MARK = "german"
_MARKERS = (
    "der die das dem des ein eine einen einem einer und oder ist sind wird wurde werden haben kann "
    "nicht kein keine mit auf aus bei nach zu zum zur vom im ich sie wir ihr ihre ihnen sich auch "
    "wenn dass bitte sehr vielen f_r als muss nur konnte"
)
_REACH = 80
_ARTICLE = (
    r"d(?:e[rnms]|ie|as)|(?:k?ein|[mds]ein|ihr|unser|eue?r)(?:e[rnms]?)?"
    r"|(?:dies|jen|jed|all|welch|viel|einig|manch|beid)e[rnms]?|[aiu]ns|im|zu[mr]|vom|beim|am"
)
#: With up to two adjectives. "Van der Berg" has no article.
_AFTER_ARTICLE = re.compile(
    rf"(?<!\w)(?<![Vv][ao]n )(?i:{_ARTICLE})\s(?:[a-zäöüß]{{3,}}e[rnms]?,?\s){{0,2}}\Z"
)
_SMALL_WORDS = words(
    f"{_MARKERS} er es du man an in um für von vor über unter ohne durch aber wie was wer wo "
    "da dann hier heute so noch bis seit hat"
)
_NOUNS = words(
    "abend anfang antwort apfel arbeit arzt auge augen bahn bau baum beginn beispiel berge bericht "
    "bett bier bild bilder bitte blatt blick blumen boden brot bruder buch büro damen datei daten "
    "dauer dienst dienstag dinge dorf ecke eier eltern ende erde erfolg familie farbe feld felder "
    "fenster ferien feuer firma fisch fleisch flug frage frau frauen freitag freude freund frist "
    "frühling garten gast glas glück grund gruppe gruß grüße grüßen haus hause herr herren herrn "
    "herz hilfe himmel hof holz hund jahr jahre jahren januar juli juni kaffee karte kasse katze "
    "kauf kinder kirche klasse kopf kosten kreis kuchen kunde kunden kunst käse lage land leben "
    "lehrer leute licht liebe lieber liste lohn luft länge mal markt meer menge mensch menschen "
    "milch minuten mittag mittel monat monate montag morgen musik märz nachricht nacht namen natur "
    "nummer obst oktober ordner ort papier pferd platz preis preise punkt raum recht regel regeln "
    "reihe reise rolle ruhe sache salz samstag satz schaden schluss schlüssel schnee schule schutz "
    "schwester seite sinn sohn sonne sonntag spaß sprache stadt stelle steuer stoff strom stunde "
    "stunden suche summe tage tagen teil termin thema tiere tisch tochter tür uhr urlaub vater "
    "verein vertrag wagen wahl wald ware wasser weg wein weise werk wert werte wissen wochen zahl "
    "zahlen zeichen zeile zeilen zeit ziel zimmer zucker zug"
)
_IS_ARTICLE = re.compile(_ARTICLE).fullmatch
#: The endings of nouns and of adjectives, and the length of a compound.
_IS_SHAPED_AS_WORD = re.compile(
    r"\w\w+(?:(?:ung|heit|keit|schaft|tion|tät)(?:en)?|nis(?:sen?)?)"
    r"|\w{3,}(?:lich|ig|bar|isch)e[rnms]?|[^\W\d]{16,}"
).fullmatch
#: "Dennis" and "Leung" only end like nouns.
_SURE_NAMES = (lexicon.PLAIN_GIVEN, lexicon.GIVEN, lexicon.PLAIN_FAMILY, lexicon.FAMILY)
_WORD = re.compile(r"\S+")


def _mark(_: str, start: int, end: int) -> Found:
    return start, end, MARK


def without_nouns(text: str, found: list[Found], by_rule: int) -> list[Found]:
    """`found` without its marks, and with the guessed names judged again.

    The first `by_rule` have a label to go by, unless they are in lower case.
    """
    marks = sorted(span for span in found if span[2] is MARK)
    kept: list[Found] = []
    for index, (start, end, kind) in enumerate(found):
        guessed = kind == "PERSON" and (index >= by_rule or text[start].islower())
        if guessed and _is_among(text, marks, start, end):
            kept += filter(None, [_name_in(text, start, end)])
        elif kind is not MARK:
            kept.append((start, end, kind))
    return kept


def _is_among(text: str, marks: list[Found], start: int, end: int) -> bool:
    near = marks[bisect_left(marks, (start - _REACH,)) : bisect_left(marks, (end + _REACH,))]
    return len({text[at:to].lower() for at, to, _ in near}) > 1


def _name_in(text: str, start: int, end: int) -> Found | None:
    """From the first word that is no noun: "Der Kunde Müller"."""
    if _is_full_name(text[start:end].split()):
        return start, end, "PERSON"
    for word in _WORD.finditer(text, start, end):
        at, key = word.start(), word[0].lower()
        sort = lexicon.sort_of(key)
        by_shape = sort not in _SURE_NAMES and _IS_SHAPED_AS_WORD(key)
        if key in _SMALL_WORDS or _IS_ARTICLE(key) or key in _NOUNS or by_shape:
            if is_titled(text, at) and key not in _SMALL_WORDS:
                return at, end, "PERSON"
        elif sort == lexicon.PLAIN_GIVEN or not _AFTER_ARTICLE.search(text, at - 48, at):
            return at, end, "PERSON"
    return None


def _is_full_name(run: list[str]) -> bool:
    return len(run) > 1 and lexicon.sort_of(run[0]) == lexicon.PLAIN_GIVEN


TRIGGERS = on(_mark, " ".join(f"_{word}_" for word in _MARKERS.split()))
