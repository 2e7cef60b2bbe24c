"""Words and numbers from the text of a BIF, Hugin or Netica file, with the line that each is on."""

import re
from array import array
from collections.abc import Mapping

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.limits import check_limit

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

# Every repeated group is bounded, since the matcher keeps a record of each round.
_NUMBERS = re.compile(rf"(?:[\s,()]*+(?>{NUMBER})(?=[\s,;()])){{1,4096}}")
_BRACKETS = re.compile(r"[\s,()]++")
_BLANKED = str.maketrans(",()", "   ")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "\n": ""}


def shown(word: str) -> str:
    """A word from a file, quoted and cut short for a message."""
    return repr(word if len(word) <= 40 else f"{word[:40]}...")


class Scanner:
    """Splits `text` into quoted strings, single `marks` and bare words, and passes over comments.

    A token keeps its quotes, so that a quoted ``";"`` is never taken for the mark; `unquoted` removes them. What
    matches the pattern `word` is one bare word, whatever marks it holds.
    """

    def __init__(self, text: str, source: str, *, marks: str, comment: str, escapes: bool, word: str = "(?!)") -> None:
        self._text, self._source, self._marks, self._escapes = text, source, set(marks), escapes
        self._position, self._line, self._counted = 0, 1, 0
        self._words = self._numbers = 0
        string = r'"[^"\\]*+(?:\\.[^"\\]*+){0,100000}"' if escapes else r'"[^"\n]*+"'
        comments = r"%[^\n]*" if comment == "%" else r"//[^\n]*|/\*.*?(?:\*/|\Z)"
        letters = rf'[^\s"{re.escape(comment[0] + marks)}]++' + ("" if comment == "%" else "|/(?![/*])")
        self._token = re.compile(rf"\s*+(?:{comments}|({string}|{word}|(?:{letters}){{1,1000}}|\S))", re.DOTALL)

    @property
    def place(self) -> str:
        """The file and the line of the last token taken."""
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return f"{self._source}, line {self._line}"

    def error(self, message: str) -> InputError:
        """The error for `message` at this place."""
        return InputError(f"{self.place}: {message}")

    def _next(self) -> re.Match[str] | None:
        position = self._position
        while (match := self._token.match(self._text, position)) and match[1] is None:
            position = match.end()
        return match

    def peek(self) -> str:
        """The next token, left in place; empty at the end of the file."""
        match = self._next()
        return match[1] if match else ""

    def take(self) -> str:
        """The next token."""
        match = self._next()
        if match is None:
            self._position = max(self._position, len(self._text.rstrip()))
            raise self.error("The file ends in the middle of a statement. Is it cut short?")
        self._position = match.end()
        if match[1] == '"':
            raise self.error("A quotation mark is not closed.")
        return match[1]

    def accept(self, token: str) -> bool:
        """Take the next token if it is `token`."""
        return self.peek() == token and bool(self.take())

    def expect(self, *choices: str) -> str:
        """Take the next token, which must be one of `choices` in either case."""
        token = self.take()
        if token.lower() not in choices:
            raise self.error(f"Expected {' or '.join(map(repr, choices))}, but found {shown(token)}.")
        return token.lower()

    def skip(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass over raw text that matches `pattern`."""
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match

    def unquoted(self, token: str) -> str:
        """The name that `token` spells."""
        if not token.startswith('"'):
            return token
        return (
            _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), token[1:-1]) if self._escapes else token[1:-1]
        )

    def name(self) -> str:
        """The next token, which must not be a mark, without its quotes."""
        token = self.take()
        if token in self._marks:
            raise self.error(f"Expected a name, but found {token!r}.")
        return self.unquoted(token)

    def until(self, end: str, allowed: str = "") -> list[str]:
        """The tokens before the mark `end`, which is taken too. Of the other marks, only the `allowed` may come."""
        tokens = []
        while (token := self.take()) != end:
            if token in self._marks and token not in allowed:
                raise self.error(f"Expected {end!r}, but found {token!r}.")
            tokens.append(token)
            self._words += 1
            check_limit(self._source, "words", self._words)
        return tokens

    def names(self) -> list[str]:
        """The names up to a semicolon, however they are bracketed."""
        return [self.unquoted(token) for token in self.until(";", allowed="(),") if token not in ("(", ")", ",")]

    def entries(self) -> list[str]:
        """The names in a list with commas, up to a semicolon. An entry that is left blank keeps its place."""
        entries, is_open = [], True
        for token in self.until(";", allowed="(),"):
            if token == ",":
                entries += [""] * is_open
                is_open = True
            elif token not in ("(", ")"):
                entries.append(self.unquoted(token))
                is_open = False
        return entries + [""] * (is_open and bool(entries))

    def numbers(self, blanks: Mapping[str, float] | None = None) -> np.ndarray:
        """The numbers up to a semicolon, however they are bracketed. `blanks` are words that stand for one."""
        values = array("d")
        while True:
            while run := self.skip(_NUMBERS):
                values.extend(map(float, run[0].translate(_BLANKED).split()))
                check_limit(self._source, "probabilities", self._numbers + len(values))
            self.skip(_BRACKETS)  # all at once, or each one would start a new search through the rest
            token = self.take()
            if token == ";":
                self._numbers += len(values)
                return np.frombuffer(values)
            if blanks and token in blanks:
                values.append(blanks[token])
            elif re.fullmatch(NUMBER, token):
                values.append(float(token))
            elif token not in ("(", ")", ","):
                raise self.error(f"Expected a number or ';', but found {shown(token)}.")
