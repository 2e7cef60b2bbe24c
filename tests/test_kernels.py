"""A damaged or full cache of compiled code costs time, and nothing else."""

import errno
import importlib.util
import sys

import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives a kernel as a new process would find it, with its cache under `tmp_path`."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    source = tmp_path / "doubling.py"
    source.write_text("from unswayed.core.kernels import kernel\n@kernel\ndef double(x):\n    return 2 * x\n")

    def load():
        spec = importlib.util.spec_from_file_location("doubling", source)
        monkeypatch.setitem(sys.modules, "doubling", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.double

    return load


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_written_anew(fresh, tmp_path, suffix, share):
    assert fresh()(1) == 2
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    for hits in (0, 1):
        double = fresh()
        assert (double(2), double.stats.cache_hits.total()) == (4, hits)


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_stops_nothing(fresh, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, step, full)
    assert (fresh()(1), fresh()(2)) == (2, 4)
