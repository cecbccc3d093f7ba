"""Characters that a word processor or a web page puts in place of those that code needs."""

from __future__ import annotations

import unicodedata

_PLAIN = {
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u00b4", "'"),
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{DIVISION SIGN}": "/",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "!=",
}


def plain_form(character: str) -> str | None:
    """The ASCII that the character imitates: "" for an invisible one, or None if there is none."""
    if character.isascii() or character.isalnum():
        return None
    by_category = {"Zs": " ", "Zl": " ", "Zp": " ", "Pd": "-", "Cf": ""}
    plain = _PLAIN.get(character, by_category.get(unicodedata.category(character)))
    folded = unicodedata.normalize("NFKC", character)  # full-width brackets, for instance
    return plain if plain is not None else folded if folded.isascii() else None


def named(character: str) -> str:
    name = f"{unicodedata.name(character, 'no name').lower()}, U+{ord(character):04X}"
    return (
        f"{character} ({name})" if character.isprintable() else f"an invisible character ({name})"
    )


def remedy(plain: str) -> str:
    action = {"": "Delete it", " ": "Type a plain space in its place"}
    said = action.get(plain, f"Type a plain {plain} in its place")
    return f"{said}. Such characters come with text that is pasted, so there may be more."
