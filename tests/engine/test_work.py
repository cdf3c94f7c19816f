from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hpckit as hk
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.work import Computation
from hpckit.store.result_store import open_result


def squares(path, *, fail_at=None, choice=1, request=None, overwrite=False, refuse=False):
    def task(index):
        if index == fail_at:
            raise RuntimeError("scripted")
        return {"value": np.array(index**2)}

    def compute(work):
        factor, values = work.settled("factor", lambda: choice), np.zeros(6)
        if refuse:
            raise hk.HpckitError("refused")
        work.run(task, np.ones(6), "", lambda k, part: values.put(k, factor * part["value"]))
        return xr.Dataset({"value": ("k", values), "total": values.sum(), "none": ("n", [])})

    with Engine(ComputeOptions(threads=1)) as engine:
        return Computation("neighbors", lambda: request or {}, compute).run(engine, path, overwrite)


def test_a_stopped_run_resumes_with_its_first_choices_and_redoes_damaged_parts(here):
    with pytest.raises(RuntimeError):
        squares("r", fail_at=4, choice=2)
    with pytest.raises(hk.HpckitError, match="unfinished"):
        open_result(Path("r"), "neighbors")
    part = Path("r/.scratch/1-3.npz")
    part.write_bytes(part.read_bytes().replace(np.int64(9).tobytes(), np.int64(8).tobytes()))

    result, tasks = squares("r", choice=5)
    assert result["value"].values.tolist() == [0, 2, 8, 18, 32, 50]
    assert tasks == {"computed": 4, "reused": 3}
    xr.testing.assert_identical(open_result(Path("r"), "neighbors"), result)
    xr.testing.assert_equal(xr.open_zarr("r"), result)
    assert not Path("r/.scratch").exists()


def test_a_result_survives_another_request_and_a_refusal(here):
    squares("r", request={"k": 1})
    with pytest.raises(hk.HpckitError, match="k 1, not 2"):
        squares("r", request={"k": 2})
    with pytest.raises(hk.HpckitError, match="refused"):
        squares("r", overwrite=True, refuse=True)
    assert open_result(Path("r"), "neighbors")["total"] == 55


def test_overwrite_replaces_only_its_own_kind(here):
    hk.write([[1, 2]], "x.zarr")
    with pytest.raises(hk.HpckitError, match="will not replace"):
        squares("x.zarr", overwrite=True)
