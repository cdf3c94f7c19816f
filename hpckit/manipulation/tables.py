"""The keyframes and the statistics of features, as tables."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.errors import HpckitError
from hpckit.manipulation.definitions import EVENTS, SAFETY
from hpckit.manipulation.measuring import spells
from hpckit.store.trajectories import FEATURES, Trajectories

if TYPE_CHECKING:
    import xarray as xr

_CONTACTS = f"{SAFETY}.contacts"


def _described(features: Trajectories) -> dict[str, dict[str, Any]]:
    if FEATURES not in features.attrs:
        raise HpckitError("These trajectories are not features. Make them with `hpckit features`.")
    return features.attrs[FEATURES]


def keyframe_table(features: Trajectories) -> "xr.Dataset":
    """In order of trajectory and time. A window stays within its episode."""
    import xarray as xr

    _described(features)
    has_clock, parts = features.attrs["seconds_per_time_unit"], []
    reach = features.attrs["keyframe_seconds"]
    for batch in features.batches():
        offsets = batch.offsets
        times = batch.times() if has_clock else np.full(offsets[-1], np.nan)
        events = {}
        if _CONTACTS in batch.channels:
            events["collision"] = spells(
                batch.with_channels([_CONTACTS]).values()[:, 0] > 0, offsets
            )
        for name in (name for name in EVENTS if f"{name}_step" in batch.variables):
            rows = offsets[:-1] + batch.variables[f"{name}_step"]
            rows = rows[~np.isnan(rows)].astype(np.int64)
            events[name] = rows, rows
        first, last = np.concatenate([np.empty((2, 0), np.int64), *events.values()], axis=1)
        kinds = np.array(list(events), object).repeat(
            [len(starts) for starts, _ in events.values()]
        )
        order = np.argsort(first, kind="stable")
        first, last = first[order], last[order]
        owner = np.searchsorted(offsets, first, side="right") - 1
        parts.append(
            {
                "trajectory": batch.ids[owner],
                "event": kinds[order],
                "step": first - offsets[owner],
                "time": times[first],
                "start": np.maximum(times[first] - reach, times[offsets[owner]]).round(9),
                "stop": np.minimum(times[last] + reach, times[offsets[owner + 1] - 1]).round(9),
            }
        )
    columns = {
        name: ("keyframe", np.concatenate([part[name] for part in parts])) for name in parts[0]
    }
    return xr.Dataset(columns, attrs={"table": ["keyframe"]})


def statistics_table(features: Trajectories) -> "xr.Dataset":
    """Those of the dataset that the features were measured on, even for a selection from it."""
    import pandas as pd

    rows = {}
    for name, facts in _described(features).items():
        quantiles = facts["quantiles"] or [np.nan]
        spread = {
            "min": quantiles[0],
            "median": quantiles[len(quantiles) // 2],
            "max": quantiles[-1],
        }
        moments = {
            key: np.nan if facts[key] is None else facts[key] for key in ("count", "mean", "sd")
        }
        rows[name] = {
            "feature": facts["feature"],
            "unit": facts["unit"],
            **moments,
            **spread,
            "meaning": facts["meaning"],
        }
    return (
        pd.DataFrame.from_dict(rows, orient="index")
        .rename_axis("name")
        .to_xarray()
        .assign_attrs(table=["name"])
    )
