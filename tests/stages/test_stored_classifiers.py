"""A stored classifier gives the results that it gave in the release that stored it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk

ARCHIVES = Path(__file__).parents[1] / "store" / "formats"


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "default"), (1, "states"), (1, "paper"), (2, "default"), (2, "rival"), (2, "result")],
)
def test_a_stored_classifier_decides_as_it_did(here, version, name):
    shutil.unpack_archive(ARCHIVES / f"version-{version}-classifiers.zip")
    with np.load(f"{name}.npz") as before:
        result = hk.StageClassifier.load(f"{name}.zarr").classify(before["trials"])
        np.testing.assert_array_equal(result["stage"], before["stage"])
        np.testing.assert_array_equal(result["unlike"], before["unlike"])
        np.testing.assert_allclose(result["distance"], before["distance"], rtol=1e-9)
