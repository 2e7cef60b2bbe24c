"""XML as a small tree whose elements know their line. Entities are refused, so nothing expands or is fetched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.limits import check_limit
from unswayed.networks.formats.draft import parse_numbers


@dataclass(slots=True)
class Element:
    """An XML element that knows its line. Tags and the names of attributes are in lower case."""

    tag: str
    attributes: dict[str, str]
    source: str
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def place(self) -> str:
        """The file and line."""
        return f"{self.source}, line {self.line}"

    @property
    def text(self) -> str:
        """The element's own text, without the space around it."""
        return "".join(self.pieces).strip()

    def all(self, tag: str) -> list["Element"]:
        """The children called `tag`."""
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "Element":
        """The only child called `tag`."""
        found = self.all(tag)
        if len(found) != 1:
            raise InputError(f"{self.place}: <{self.tag}> needs one <{tag}>, but has {len(found)}.")
        return found[0]

    def words(self, tag: str) -> list[str]:
        """The words in the child called `tag`; none where it is absent."""
        return list(self.one(tag).tokens("words")) if self.all(tag) else []

    def numbers(self) -> np.ndarray:
        """The numbers in the element's text."""
        return parse_numbers(self.place, self.tokens("probabilities"))

    def tokens(self, what: str) -> Iterator[str]:
        """The parts of its text between spaces, held to the limit on `what`."""
        for count, word in enumerate(re.finditer(r"\S+", self.text), 1):
            check_limit(self.source, what, count)
            yield word[0]


def parse_xml(content: str | bytes, source: str, root: str) -> Element:
    """The tree of a document whose outer element is `root`. Bytes are decoded as the document itself declares."""
    marks = sum(content.count(mark) if isinstance(content, str) else content.count(mark.encode()) for mark in "<=")
    check_limit(source, "XML tags and attributes", marks)
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    path = [Element("", {}, source, 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.lower(), lowered, source, parser.CurrentLineNumber)
        check_limit(element.place, "levels of nesting", len(path))
        path[-1].children.append(element)
        path.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(f"{source}, line {parser.CurrentLineNumber}: XML entities such as {name!r} are not allowed.")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        hint = (
            " Look for a bare & or <, or for text in another encoding than the file declares; `encoding` overrides it."
            if "invalid token" in cause or "encoding" in cause
            else " Is the file cut short?" * cause.startswith(("no element", "unclosed"))
        )
        raise InputError(f"{source}, line {error.lineno}: The XML is broken: {cause}.{hint}") from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(f"{source}: Its declared encoding cannot be used ({error}). Give `encoding`.") from None
    document = path[0].children[0]
    if document.tag != root:
        raise InputError(
            f"{document.place}: Expected <{root}>, but found <{document.tag}>. "
            "XMLBIF files end in .bifxml, .xmlbif or .xml, and GeNIe files in .xdsl."
        )
    return document
