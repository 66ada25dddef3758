"""Makes a stored name fit for a greeting. The stored name itself stays as it was given."""

import re
import unicodedata

_TITLE = r"""
    (?:(?:sr|sra|srta|senhor|senhora|senhorita|seu|dona|dna|dr|dra|doutor|doutora|prof|profa|professor|professora
        |padre|pastor|pastora)(?:\.?(?:[ªº]|\(a\)))?(?:\.\s*|\s+)
      |(?:d|pe|pr|pra|eng)(?:\.?[ªº]\.?\s*|\.\s*))
"""
_TITLES = re.compile(rf"^{_TITLE}(?:(?:e\s)?{_TITLE})*(?=[^\W\d_])", re.IGNORECASE | re.VERBOSE)
_PARTICLES = frozenset({"da", "das", "de", "do", "dos", "e"})
_NUMERALS = frozenset({"ii", "iii", "iv", "vi", "vii", "viii", "ix"})
_SUFFIXES = frozenset({"jr", "junior", "júnior", "filho", "neto", "sobrinho", "ltda", "me", *_NUMERALS})


def for_greeting(name: str) -> str:
    """Drops titles, and gives proper case to a name in one case. Mixed case is somebody's own spelling, and stays."""
    parts = unicodedata.normalize("NFC", name).split(",")
    name = ", ".join(_TITLES.sub("", part.strip()) for part in parts if part.strip()) or name
    letters = name.replace("ª", "").replace("º", "")  # Python counts the ª of Mª as lower case.
    if not (letters.isupper() or letters.islower()):
        return name
    first, *others = name.lower().split()
    return " ".join([first.title(), *map(_proper, others)])


def _proper(word: str) -> str:
    if word in _PARTICLES:
        return word
    return word.upper() if word.rstrip(",.") in _NUMERALS else word.title()


def given_name(name: str) -> str:
    """The word to call somebody by. ERPs also store "Prado, Lívia"."""
    before, _, after = for_greeting(name).partition(",")
    words = (before if after.strip(" .").lower() in ("", *_SUFFIXES) else after).replace(",", " ").split()
    return next((word for word in words if word.lower() not in _PARTICLES), words[0] if words else name)
