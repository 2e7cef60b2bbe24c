"""Models in and out: one module a file format, and converters for other libraries' objects."""

from unswayed.networks.formats.estimators import from_sklearn
from unswayed.networks.formats.handwritten import from_tables
from unswayed.networks.formats.libraries import from_pgmpy, from_pyagrum, to_pgmpy, to_pyagrum
from unswayed.networks.formats.storage import is_model_path, load, save

__all__ = [
    "from_pgmpy",
    "from_pyagrum",
    "from_sklearn",
    "from_tables",
    "is_model_path",
    "load",
    "save",
    "to_pgmpy",
    "to_pyagrum",
]
