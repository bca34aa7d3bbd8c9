"""Identity numbers of the policy's regions, told by their shape and check digit."""

import importlib
import re
from collections.abc import Sequence

from exitgate.detection.spans import Found

#: A region's shape, and the python-stdnum module that checks it. Short runs of bare digits are
#: left to cues, since one code in ten passes a check digit by chance.
_IDS = {
    "AT": (r"\d{4} \d{6}", "at.vnr"),
    "AU": (r"\d{3} \d{3} \d{3}", "au.tfn"),
    "BE": (r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d|\d{11}", "be.nn"),
    "BR": (r"\d{3}\.\d{3}\.\d{3}-\d\d", "br.cpf"),
    "CA": (r"\d{3}[ -]\d{3}[ -]\d{3}", "ca.sin"),
    "CH": (r"756\.?\d{4}\.?\d{4}\.?\d\d", "ch.ssn"),
    "CN": (r"\d{17}[\dXx]", "cn.ric"),
    "CZ": (r"\d{6}/\d{3,4}", "cz.rc"),
    "DE": (r"\d\d ?\d{3} ?\d{3} ?\d{3}", "de.idnr"),
    "DK": (r"\d{6}-\d{4}", "dk.cpr"),
    "ES": (r"\d{8}-?[A-Z]|[XYZ]-?\d{7}-?[A-Z]", "es.nif"),
    "FI": (r"\d{6}[-+A]\d{3}[\dA-Y]", "fi.hetu"),
    "FR": (r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", "fr.nir"),
    "GB": (r"\d{3}[ -]\d{3}[ -]\d{4}", "gb.nhs"),
    "ID": (r"\d{16}", "id.nik"),
    "IE": (r"\d{7}[A-W][AHWTX]?", "ie.pps"),
    "IN": (r"[2-9]\d{3}[ -]\d{4}[ -]\d{4}", "in_.aadhaar"),
    "IT": (r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", "it.codicefiscale"),
    "JP": (r"\d{4}[ -]\d{4}[ -]\d{4}", "jp.in_"),
    "MX": (r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", "mx.curp"),
    "MY": (r"\d{6}-\d\d-\d{4}", "my.nric"),
    "NL": (r"\d{4}\.\d\d\.\d{3}", "nl.bsn"),
    "NO": (r"\d{6} ?\d{5}", "no.fodselsnummer"),
    "PK": (r"\d{5}-\d{7}-\d", "pk.cnic"),
    "PL": (r"\d{11}", "pl.pesel"),
    "PT": (r"\d{8} ?\d ?[A-Z]{2}\d", "pt.cc"),
    "RO": (r"[1-8]\d{12}", "ro.cnp"),
    "SE": (r"(?:19|20)?\d{6}[-+]\d{4}", "se.personnummer"),
    "TH": (r"\d[ -]\d{4}[ -]\d{5}[ -]\d\d[ -]\d", "th.pin"),
    "TR": (r"[1-9]\d{10}", "tr.tckimlik"),
}
#: Shapes that need no check digit to stand out.
_DISTINCT = {
    "GB": r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]",
    "IN": r"[A-Z]{3}P[A-Z]\d{4}[A-Z]",
    "SG": r"[STFGM]\d{7}[A-Z]",
}


class NationalIds:
    def __init__(self, regions: Sequence[str]) -> None:
        shapes = [_IDS[region] for region in regions if region in _IDS]
        shapes += [(_DISTINCT[region], "") for region in regions if region in _DISTINCT]
        self._shapes = [
            (
                re.compile(rf"\b(?<!\d[-. ])(?:{shape})\b(?![-. ]\d)", re.A),
                module and importlib.import_module(f"stdnum.{module}"),
            )
            for shape, module in shapes
        ]

    def __bool__(self) -> bool:
        return bool(self._shapes)

    def scan(self, text: str, found: list[Found]) -> None:
        for shape, module in self._shapes:
            for match in shape.finditer(text):
                if isinstance(module, str) or module.is_valid(match[0]):
                    found.append((*match.span(), "NATIONAL_ID"))
