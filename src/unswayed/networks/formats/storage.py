"""Loading and saving networks. The end of a file's name picks its format."""

import gzip
import io
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unswayed.core.errors import InputError, checked_text, listed, warn
from unswayed.core.files import checked_path, file_errors, write_atomically
from unswayed.core.limits import check_limit
from unswayed.networks import Discrete, Network
from unswayed.networks.formats import bif, genie, hugin, native, netica, uai, xmlbif
from unswayed.networks.formats.export import warn_of_losses


@dataclass(frozen=True)
class _Format:
    """A file format's reader, and its writer if it has one. A reader of XML takes bytes too."""

    read: Callable[[Any, str], Network]
    write: Callable[[Network], str] | None = None
    is_xml: bool = False


_XMLBIF = _Format(xmlbif.read, xmlbif.write, is_xml=True)
_FORMATS = {
    ".json": _Format(native.read, native.write),
    ".bif": _Format(bif.read, bif.write),
    ".bifxml": _XMLBIF,
    ".xmlbif": _XMLBIF,
    ".xml": _XMLBIF,
    ".net": _Format(hugin.read, hugin.write),
    ".xdsl": _Format(genie.read, is_xml=True),
    ".dne": _Format(netica.read),
    ".dnet": _Format(netica.read),
    ".uai": _Format(uai.read),
}


def is_model_path(path: str | os.PathLike[str]) -> bool:
    """Whether the name is that of a model file, and so not of a table of cases."""
    return _extension(os.fspath(path)) in _FORMATS


def load(path: str | os.PathLike[str], *, sample_size: float | None = None, encoding: str | None = None) -> Network:
    """The network in a .json, .bif, .bifxml, .xmlbif, .xml, .net, .xdsl, .dne, .dnet or .uai file, perhaps with .gz.

    `sample_size` gives each row of each table the count ``sample_size * Pr(parents)``, in place of any in the file.
    `encoding` is that of the text. Without it, XML is read as it declares itself, and the rest as UTF-8.
    """
    source = checked_path(path, "model")
    if not is_model_path(source):
        raise InputError(
            f"Cannot tell the format of {source} from its name. A model file ends in one of {listed(_FORMATS)}, "
            "perhaps followed by '.gz'. For a table of cases, use `fit`."
        )
    form, content = _FORMATS[_extension(source)], _read_bytes(source)
    if not content.strip():
        raise InputError(f"{source} is empty.")
    encoding = checked_text("encoding", encoding)
    network = form.read(content if form.is_xml and encoding is None else _decoded(content, source, encoding), source)
    if sample_size is not None:
        from unswayed.networks.inference import with_sample_size

        return with_sample_size(network, sample_size)
    if network.has_counts and form.read is not native.read:  # Our own files say outright which rows are fixed.
        _warn_of_fixed_rows(network, source)
    return network


def save(network: Network, path: str | os.PathLike[str]) -> None:
    """Write `network` at full precision as .json, .bif, .bifxml, .xmlbif, .xml or .net, compressed if .gz follows.

    Only .json holds everything; a warning names what another format leaves out. The file is replaced whole or not at
    all, and only by one that `load` can open.
    """
    destination = checked_path(path, "model")
    extension = _extension(destination)
    form = _FORMATS.get(extension)
    if form is None or form.write is None:
        writable = listed(name for name, other in _FORMATS.items() if other.write)
        raise InputError(f"Cannot write {destination}: the name must end in one of {writable}, or that and '.gz'.")
    text = form.write(network)
    content = text.encode(errors="backslashreplace")  # A lone surrogate becomes its JSON escape.
    check_limit(destination, "bytes", len(content))
    form.read(text, destination)
    write_atomically(destination, gzip.compress(content, mtime=0) if _is_compressed(destination) else content)
    if extension != ".json":
        warn_of_losses(network, destination, keeps_counts=extension == ".net")


def _is_compressed(name: str) -> bool:
    return name.lower().endswith(".gz")


def _extension(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _read_bytes(source: str) -> bytes:
    content = bytearray()
    with file_errors("read", source), (gzip.open if _is_compressed(source) else open)(source, "rb") as stream:
        try:
            while piece := stream.read(2**20):
                content += piece
                check_limit(source, "bytes", len(content))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{source} is not a whole gzip file: {error}.") from None
    return bytes(content)


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding or "utf-8").read().removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Common ones are 'utf-8', 'cp1252' and 'utf-16'.") from None
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8 or give its `encoding`, such as "
            "'cp1252' or 'utf-16' for a file from Windows. A compressed file's name must end in '.gz'."
        ) from None


def _warn_of_fixed_rows(network: Network, source: str) -> None:
    nodes = [node for node in network.nodes if isinstance(node, Discrete)]
    if fixed := [node.name for node in nodes if node.counts is None or np.isinf(node.counts).any()]:
        warn(
            f"{source}: Rows of {listed(fixed)} have no counts. They are taken as fixed, so error bars leave out any "
            "doubt about them. `sample_size` gives every row a count."
        )
