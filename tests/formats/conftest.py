from pathlib import Path

import numpy as np
import pytest

import unswayed as us
from unswayed.networks import Discrete, Network

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture(scope="session")
def clinic():
    """The model that each samples/clinic.* holds."""
    cough = [[[0.7, 0.3], [0.8, 0.2], [0.9, 0.1]], [[0.05, 0.95], [0.15, 0.85], [0.4, 0.6]]]
    return Network(
        (
            Discrete("flu", ("yes", "no"), (), [0.1, 0.9]),
            Discrete("smoker", ("never", "former", "current"), (), [0.5, 0.3, 0.2]),
            Discrete("cough", ("present", "absent"), ("flu", "smoker"), cough),
            Discrete("season", ("winter", "summer"), (), [0.25, 0.75]),
        )
    )


@pytest.fixture
def edited(tmp_path):
    """Load the sample with this extension, after replacing each old text by the new one that follows it."""

    def load(extension, *changes, **options):
        text = (SAMPLES / ("version-1.json" if extension == "json" else f"clinic.{extension}")).read_text("utf-8")
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        path = tmp_path / f"model.{extension}"
        path.write_text(text, "utf-8")
        return us.load(path, **options)

    return load


@pytest.fixture(scope="session")
def assert_same():
    """Check that two networks have the same variables and tables, whatever the order of variables and parents."""

    def check(found, expected, tolerance=0.0):
        assert found.variables == expected.variables
        for node in expected.nodes:
            other = found.nodes[found.index(node.name)]
            axes = [other.parents.index(parent) for parent in node.parents]
            np.testing.assert_allclose(other.table.transpose(*axes, -1), node.table, rtol=0, atol=tolerance)

    return check
