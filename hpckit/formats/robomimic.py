"""robomimic's HDF5 layout: `data/demo_N/obs/...`, and named subsets under `mask`."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats import Episode, Format, ReadOptions, SourceFile
from hpckit.store import names
from hpckit.store.trajectories import SIMULATED

if TYPE_CHECKING:
    import h5py


class Robomimic(Format):
    title = "robomimic"
    suffixes = ".hdf5", ".h5"

    def episodes(self, file: SourceFile, options: ReadOptions) -> Iterator[Episode]:
        """The channels are the low-dimensional observations, unless the options ask for others."""
        import h5py

        with h5py.File(file.path, "r") as hdf5:
            if not isinstance(data := hdf5.get("data"), h5py.Group):
                raise HpckitError(
                    f"{file.path} is not in robomimic's layout: it has no group 'data'."
                )
            masks = {name: set(mask[:].astype(str)) for name, mask in hdf5.get("mask", {}).items()}
            attrs = {"env_args": data.attrs["env_args"]} if "env_args" in data.attrs else {}
            environment = json.loads(attrs.get("env_args", "{}"))
            rate = environment.get("env_kwargs", {}).get("control_freq")
            # Scripts made this environment's demonstrations. People made those of the others.
            notes = [SIMULATED] if environment.get("env_name") == "PickPlaceCans" else []

            for position, demo in enumerate(sorted(data, key=names.natural_key)):
                if not isinstance(group := data[demo], h5py.Group):
                    raise HpckitError(f"{file.path}: data/{demo} is not a demonstration's group.")
                if not position and not options.channels and (unused := _arrays(group)):
                    notes.append(
                        f"not among the channels: {listing(unused)}. --channels takes them by name"
                    )
                values, channels = _steps(group, options.channels, f"{file.path}: {demo}")
                time = np.arange(len(values)) / rate if rate else None
                variables = {name: demo in members for name, members in masks.items()}
                yield Episode(demo, values, channels, time, variables, {**attrs, "notes": notes})


def _steps(demo: "h5py.Group", asked: list[str] | None, place: str) -> tuple[np.ndarray, list[str]]:
    """A demonstration's arrays side by side, and the names of their channels."""
    arrays = _arrays(demo.get("obs")) | (_arrays(demo) if asked else {})
    if not arrays:
        raise HpckitError(
            f"{place} has no observations. Extract them with robomimic's "
            "dataset_states_to_obs.py, or use --channels states."
        )
    channels = {name: names.element_names(name, array.shape) for name, array in arrays.items()}
    if asked:
        wanted = set(names.offered(asked, list(itertools.chain(*channels.values()))))
        channels = {name: parts for name, parts in channels.items() if wanted & set(parts)}
    if len({arrays[name].shape[0] for name in channels}) > 1:
        raise HpckitError(f"{place} has arrays that differ in length.")
    values = np.column_stack([_read(arrays[name]) for name in channels])
    return values, list(itertools.chain(*channels.values()))


def _arrays(group: "h5py.Group | None") -> dict[str, "h5py.h5d.DatasetID"]:
    """The numeric arrays with one number or vector a step, which leaves out images.

    h5py's Dataset objects would take longer to make than such an array takes to read.
    """
    import h5py

    items = {}
    for name in group.id if isinstance(group, h5py.Group) else ():
        with contextlib.suppress(KeyError):  # A link that leads nowhere.
            items[name.decode()] = h5py.h5o.open(group.id, name)  # type: ignore[union-attr]
    return {
        name: item
        for name, item in items.items()
        if isinstance(item, h5py.h5d.DatasetID)
        and item.rank in (1, 2)
        and item.dtype.kind in "biuf"
    }


def _read(array: "h5py.h5d.DatasetID") -> np.ndarray:
    import h5py

    values = np.empty(array.shape, array.dtype)
    array.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values
