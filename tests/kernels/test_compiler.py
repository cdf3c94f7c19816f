import shutil
from pathlib import Path

import hpckit
from tests.processes import python

RUN = """
import numpy as np
from hpckit.kernels.moments import shift_and_scale
out = np.zeros((1, 1))
shift_and_scale(np.full((1, 1), 5.0), np.ones(1), np.full(1, 2.0), out)
print(out.item(), "cached" if shift_and_scale.stats.cache_hits else "compiled")
"""


def test_code_is_reused_and_damage_costs_only_a_compilation(tmp_path):
    cache = {"HPCKIT_CACHE_DIR": str(tmp_path / "cache")}
    assert python(RUN, **cache) == "8.0 compiled"
    assert python(RUN, **cache) == "8.0 cached"
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert python(RUN, **cache) == "8.0 compiled"
    assert python(RUN, **cache) == "8.0 cached"


def test_an_unusable_cache_folder_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    assert python(RUN, HPCKIT_CACHE_DIR=str(tmp_path / "file" / "cache")) == "8.0 compiled"


def test_editing_another_kernel_file_recompiles(here):
    shutil.copytree(Path(hpckit.__file__).parent, "hpckit")
    assert python(RUN, HPCKIT_CACHE_DIR="cache") == "8.0 compiled"
    with open("hpckit/kernels/vector.py", "a") as file:
        file.write("# edited\n")
    assert python(RUN, HPCKIT_CACHE_DIR="cache") == "8.0 compiled"
