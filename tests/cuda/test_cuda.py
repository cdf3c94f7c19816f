"""Small cases, so that the simulator can run them. DTW's kernel tests are shared with the CPU's."""

import re
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk
from benchmarks import gpu
from hpckit.kernels.cuda import tiles
from tests import references
from tests.processes import python

pytestmark = pytest.mark.cuda
DTYPES = pytest.mark.parametrize("dtype", ["float64", "float32"])


def assert_same(call, dtype="float64"):
    np.testing.assert_allclose(call(device="cuda"), call(), rtol=tiles.TOLERANCES[dtype])


@DTYPES
@pytest.mark.parametrize("channels", [1, 5, 8, 17])
@pytest.mark.parametrize(
    "options", [{"scale": "zscore"}, {"cost": "euclidean", "window": 2, "normalize": True}]
)
def test_dtw_matches_the_cpu(dtype, channels, options):
    x = references.walks(4, 1, 22, channels, seed=channels)
    assert_same(lambda **where: hk.dtw_matrix(x, dtype=dtype, **options, **where), dtype)


@DTYPES
@pytest.mark.parametrize("channels", [1, 3, 17])
def test_mmd_matches_the_cpu_and_is_zero_for_twins(dtype, channels):
    x, options = references.walks(4, 1, 20, channels), {"embedding": "states", "dtype": dtype}
    assert_same(lambda **where: hk.mmd_matrix(x, **options, **where), dtype)
    assert_same(lambda **where: hk.mmd_matrix(x[:3], x[1:], **options, **where), dtype)
    assert not hk.mmd_matrix(x, x, device="cuda", **options).values.diagonal().any()


def test_several_warps_and_few_threads(monkeypatch):
    """With room for only one warp's rows, each thread takes many pairs."""
    x = references.walks(37, 1, 9, 1)
    whole = hk.dtw_matrix(x, window=1, device="cuda").values
    np.testing.assert_allclose(whole, hk.dtw_matrix(x, window=1), rtol=1e-12)
    monkeypatch.setattr(tiles, "_MOST_THREADS", 1)
    assert np.array_equal(hk.dtw_matrix(x, x[:5], window=1, device="cuda"), whole[:, :5])


def test_neighbors_clusters_groups_and_tests():
    trials = hk.from_arrays(references.walks(8, 3, 9, 2), group=[*"abababab"])
    assert_same(lambda **where: hk.neighbors(trials, k=2, **where)["index"])
    assert_same(lambda **where: hk.cluster(trials, 2, **where)["cluster"])
    states = {"by": "group", "embedding": "states"}
    assert_same(lambda **where: hk.mmd_matrix(trials, **states, **where))
    assert_same(
        lambda **where: hk.mmd_test(trials, permutations=99, **states, **where)["statistic"]
    )


def test_a_job_on_workers_is_resumed_by_the_cpu(here, cli):
    hk.write(trials := hk.from_arrays(references.walks(5, 3, 9, 2)), "trials.zarr")
    Path("job.yaml").write_text(
        "output: out\nsteps: {dtw: {run: distances, source: trials.zarr, device: cuda}}"
    )
    assert "dtw" in cli("plan", "job.yaml")["steps"]
    cli("run", "job.yaml", "--workers", 2)
    assert cli("distances", "trials.zarr", "-o", "out/dtw.zarr")["tasks"]["computed"] == 0
    np.testing.assert_allclose(
        hk.dtw_matrix(trials, out="out/dtw.zarr"), hk.dtw_matrix(trials), rtol=1e-12
    )


@pytest.mark.parametrize("options", [{}, {"embedding": "states"}])
def test_a_gpu_that_disagrees_stops_the_run(here, monkeypatch, options):
    right, x = tiles._swept, references.walks(3, 2, 6, 1)
    monkeypatch.setattr(tiles, "_checked", set())
    monkeypatch.setattr(tiles, "_swept", lambda *arguments: right(*arguments) * (1 + 1e-10))
    with pytest.raises(hk.HpckitError, match="where the CPU gives"):
        (hk.mmd_matrix if options else hk.dtw_matrix)(x, out="m.zarr", device="cuda", **options)
    assert not Path("m.zarr/distance/c").exists()


def test_the_benchmark_runs(capsys):
    gpu.main(
        [
            (metric, 3, 6, min(channels, 3), options)
            for metric, _, _, channels, options in gpu.CASES[-3:]
        ],
        1e13,
    )
    assert len(re.findall(r"\d s \|", capsys.readouterr().out)) == 6


COMPILE = """
import itertools, re
import numpy as np
from numba import cuda, from_dtype, float64, int64
from hpckit.kernels.cuda.sweeps import Form, sweep_function
measures = ("sqeuclidean", False), ("euclidean", True), ("gaps", False)
for (measure, banded), channels in itertools.product(measures, (1, 8, 26)):
    dtype = np.dtype("{dtype}")
    flat, table = from_dtype(dtype)[::1], int64[:, ::1]
    out = (float64 if measure == "gaps" else from_dtype(dtype))[:, ::1]
    form = Form.of(measure, banded, dtype, channels, 64 // dtype.itemsize)
    types = flat, table, flat, table, int64, int64, int64, flat, int64, out
    ptx = cuda.compile_ptx(sweep_function(form), types, cc=(9, 0))[0]
    assert ".target sm_90" in ptx
    assert ".local" not in ptx, f"{{form}} does not stay in registers"
    if dtype == "float32" and measure != "gaps":
        assert not re.search(r"[.]f64", ptx), f"{{form}} computes in float64"
    print("compiled")
"""


@DTYPES
def test_kernels_compile_for_an_h100_and_stay_in_registers(dtype):
    assert python(COMPILE.format(dtype=dtype), NUMBA_ENABLE_CUDASIM="0").count("compiled") == 9


def test_without_a_gpu_it_is_an_error():
    code = """
import hpckit as hk
try:
    hk.dtw_matrix([[1.0, 2.0], [3.0]], device="cuda")
except hk.HpckitError as error:
    print(error)
"""
    assert "no NVIDIA GPU" in python(code, NUMBA_ENABLE_CUDASIM="0", CUDA_VISIBLE_DEVICES="")
