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


SEARCH = """
import numpy as np
from hpckit.kernels.search import nearest
for channels, window in {}:
    x = np.random.default_rng(0).normal(size=(40, 20, channels))
    sides = [(own.reshape(-1, channels), 20 * np.arange(len(own) + 1)) for own in (x[:1], x[1:])]
    numbers = np.array([-1]), np.arange(39)
    print(nearest(*sides, numbers, 1, window=window, squared=True, normalize=False)[0].item())
"""


def test_variants_compiled_by_different_processes_keep_their_own_code(tmp_path):
    def search(*variants):
        return python(SEARCH.format(variants), HPCKIT_CACHE_DIR=str(tmp_path)).split()

    search((2, None))  # With the shared helpers cached, Numba numbers the next two variants alike.
    alone = search((1, 2)) + search((2, 2))
    assert search((1, 2), (2, 2)) == alone
