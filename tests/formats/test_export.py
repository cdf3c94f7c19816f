import numpy as np
import pandas as pd
import xarray as xr

from hpckit.formats.export import table_of, write_matrix, write_table


def test_a_table_keeps_text_as_text_and_leaves_missing_cells_empty(tmp_path):
    table = pd.DataFrame(
        {
            "=name": ["=A1", "a,b", None],
            "single": np.array([0.1, -1e-7, np.nan], np.float32),
            "count": pd.array([1, None, -3], "Int64"),
            "mixed": [True, -1e-7, "-x"],
            "day": np.array(["2024-05-01T10:00:00", "NaT", "NaT"], "M8[s]"),
        },
        index=[7, 8, 9],
    )
    assert write_table(tmp_path / "table.csv", table) == 3
    assert (tmp_path / "table.csv").read_bytes().decode().split("\r\n") == [
        "'=name,single,count,mixed,day",
        "'=A1,0.1,1,True,2024-05-01T10:00:00",
        '"a,b",-1e-07,,-1e-07,',
        ",,-3,'-x,",
        "",
    ]


def test_a_further_dimension_of_a_result_spreads_into_columns():
    result = xr.Dataset(
        {"size": ("row", [1, 2]), "share": (("row", "stage"), [[0.25, 0.75], [1.0, 0.0]])},
        {"row": ["a", "b"], "stage": ["early", "late"]},
        {"table": ["row"]},
    )
    assert table_of(result).to_dict("list") == {
        "row": ["a", "b"],
        "size": [1, 2],
        "share_early": [0.25, 1.0],
        "share_late": [0.75, 0.0],
    }


def test_a_matrix_has_its_ids_as_text_on_both_sides(tmp_path):
    ids = ["=1", "a,b"]
    matrix = xr.DataArray([[0, 0.1], [0.1, 0]], {"row": ids, "col": ids})
    write_matrix(tmp_path / "matrix.csv", matrix)
    assert (tmp_path / "matrix.csv").read_text() == 'id,\'=1,"a,b"\n\'=1,0,0.1\n"a,b",0.1,0\n'
