"""Take out of a text what is not prose: HTML, LaTeX, escapes, colour codes and addresses.

Like the rules in `words`, these must not change within an edition.
"""

import html
import re
import unicodedata

from dharm.text.documents import encodable

# A lone `<` is no sign of HTML: a parser would swallow `List<String>`, and all after `x<y`.
_HTML = re.compile(
    r"<(?:/[a-z][\w:-]*\s*>|(?:w?br|hr|p)\s*/?>|!--|!doctype|[a-z]\w*\s+[\w:-]+=[\"'])",
    re.IGNORECASE,
)
_UUENCODED = re.compile(r"\nM[ -`]{60}(?=\r?\n)")
_NOT_PROSE = ["script", "style"]
_WITHIN_WORDS = ["b", "em", "i", "mark", "strong", "sub", "u", "wbr"]
# Tags are matched, not parsed into a tree: that takes quadratic time in the depth of nesting, and
# joins the words of a fragment such as `<td>a</td><td>b</td>`.
# What is left open ends with the text, as in a browser. So no match fails late: the time is linear.
_TAG = re.compile(
    rf"""<(?P<hidden>{"|".join(_NOT_PROSE)})(?![^\s/>]).*?(?:</(?P=hidden)(?![^\s/>])[^>]*>?|\Z)
    | <!(?=--).*?(?:-->|\Z)
    | <[!?][^>]*>?
    | </?(?P<name>[a-z][^\s/>]*)(?:=\s*"[^"]*"?|=\s*'[^']*'?|[^>])*+>?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII | re.DOTALL,
)
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32};)")
_ENTITY_IN_HTML = re.compile(r"&#?\w{1,32};?")
# A terminal's control sequences, with the escape character itself or as logs spell it.
_TERMINAL = re.compile(
    r"""(?:\x1b|\\(?:033|[xX]1[bB]|u001[bB]|e(?=\[[\d;]*[mK]))|\^\[|\#033|\u241b)
    (?: (?P<style>\[[\d;:]*[mK] | \(B) | \[[\d;?]*[A-Za-z] | \]\d+;[^\a\x1b\n\\]{0,2000} )""",
    re.VERBOSE,
)
_BBCODE = re.compile(r"\[/?(?:[biu]|code|color|img|quote|size|url)(?:=[^\[\]]*)?\]", re.IGNORECASE)

_ACCENTS = {'"': "\u0308", "'": "\u0301", "`": "\u0300", "^": "\u0302", "~": "\u0303"}
_ESCAPED_CHARACTER = re.compile(r"""\\(?:["'`^~]|u[0-9a-fA-F]{4})""")
_SPELT_OUT = re.compile(
    r"""(?:\{|(?<=[A-Za-z]))\\(?P<accent>["'`^~])\{?(?P<letter>[aeiouAEIOU]|(?<=[~{])n)\}*
    | \\u(?P<code>[0-9a-fA-F]{4})
    | \\(?P<quote>')""",
    re.VERBOSE,
)
_COMMAND = re.compile(
    r"""\\(?:
      (?:begin|end|cite[a-z]*|ref|eqref|label)\{[^{}]{0,200}\}  # Their arguments are no prose.
    | [A-Za-z]+(?=\{)
    | n(?:abla|eq?|ewline|oindent|ot|otin|u)(?![a-z])(?:\\[A-Za-z]+)*
    | n | [rt](?![a-z])                                        # an escaped line break or tab
    | (?<![A-Za-z]{3}\\)[A-Za-z]+(?:\\[A-Za-z]+)*              # not the slash in `input\output`
    )""",
    re.VERBOSE,
)

# A link ends at white space, a quote, a bracket, or where Thai, Chinese, Japanese or Korean begins.
_PATH = r"""[^\x00-\x20"<>{}|\[\]\xa0\u0e00-\U0010ffff]*"""
_ADDRESS = re.compile(
    rf"""(?<![a-z])(?:[a-z]++://|www\.(?=\w)){_PATH}
    | (?<!\w)@[a-z_]\w*+(?:@[\w.-]++)?
    | (?<![\w.+%-])(?:
      (?:mailto:)?[\w.+%-]++@[\w-]++(?:\.[\w-]++)+
    | (?:[\w-]++\.)+(?:com|org|edu|gov|mil|(?:ac|co|gov)\.[a-z][a-z])\b(?:\.[a-z][a-z]\b)?
      (?:/{_PATH})?
    | (?:[\w-]++\.)+(?:ai|app|be|ch|cn|co|de|dev|eu|fr|gl|info|io|it|ly|me|nl|ru|tv|uk)/{_PATH}
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def without_markup(text: str) -> str:
    """The text as its reader would see it. Most texts have none, and come back at once."""
    if "\x1b" in text or ("[" in text and any(sign in text for sign in "\\^#\u241b")):
        text = _TERMINAL.sub(lambda code: "" if code["style"] else " ", text)
    if "<" in text:  # An attachment has nearly every character.
        text = _without_tags(_UUENCODED.sub("", text))
    if "&" in text:
        text, entities = _ENTITY.subn(lambda entity: html.unescape(f"&{entity[1]}"), text)
        text = _without_tags(text) if entities else text  # Feeds escape their HTML.
    if "[" in text and "[/" in text:
        text = _BBCODE.sub(" ", text)
    if "\\" in text:
        if _ESCAPED_CHARACTER.search(text):
            text = _SPELT_OUT.sub(_character, text)
        text = _COMMAND.sub(" ", text)
    return text


def without_addresses(text: str) -> str:
    """With a comma for each link, host, e-mail address and @name. None reaches across a space."""
    return _ADDRESS.sub(",", text) if "." in text or "@" in text or "://" in text else text


def _without_tags(text: str) -> str:
    if not _HTML.search(text):
        return text
    text = _TAG.sub(_flattened, text)
    return _ENTITY_IN_HTML.sub(lambda entity: html.unescape(entity[0]), text)


def _flattened(tag: re.Match[str]) -> str:
    """What a reader sees in the place of a tag."""
    if tag["name"]:
        return "" if tag["name"].lower() in _WITHIN_WORDS else " "
    return "" if tag["hidden"] else " "


def _character(match: re.Match[str]) -> str:
    if match["accent"]:
        return unicodedata.normalize("NFC", match["letter"] + _ACCENTS[match["accent"]])
    return match["quote"] or encodable(chr(int(match["code"], 16)))
