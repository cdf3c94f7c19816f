"""robomimic's HDF5 layout: `data/demo_N/obs/...`, and named subsets under `mask`."""

import contextlib
import json
from collections.abc import Iterator, Sequence

import h5py
import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats.episodes import Episode, element_names
from hpckit.formats.files import SourceFile, unreadable
from hpckit.store import names
from hpckit.store.trajectories import SIMULATED


def read_episodes(file: SourceFile, channels: Sequence[str] | None) -> Iterator[Episode]:
    """The channels are the low-dimensional observations, unless `channels` asks for others."""
    with unreadable(file.path), h5py.File(file.path, "r") as hdf5:
        if not isinstance(data := hdf5.get("data"), h5py.Group):
            raise HpckitError(f"{file.path} is not in robomimic's layout: 'data' must be a group.")
        masks = {name: set(mask[:].astype(str)) for name, mask in hdf5.get("mask", {}).items()}
        attrs = {"env_args": data.attrs["env_args"]} if "env_args" in data.attrs else {}
        environment = json.loads(attrs.get("env_args", "{}"))
        rate = environment.get("env_kwargs", {}).get("control_freq")
        # Its operators are scripts. Other files hold people's demonstrations.
        notes = [SIMULATED] if environment.get("env_name") == "PickPlaceCans" else []

        for demo in sorted(data, key=names.natural_key):
            if not isinstance(group := data[demo], h5py.Group):
                raise HpckitError(f"{file.path}: data/{demo} is not a demonstration's group.")
            arrays = _arrays(group.get("obs")) | (_arrays(group) if channels else {})
            if not arrays:
                raise HpckitError(
                    f"{file.path}: {demo} has no observations. Extract them with robomimic's "
                    "dataset_states_to_obs.py, or use --channels states."
                )
            elements = {name: element_names(name, array.shape) for name, array in arrays.items()}
            if channels:
                known = [element for own in elements.values() for element in own]
                wanted = set(names.offered(channels, known))
                elements = {name: own for name, own in elements.items() if wanted & set(own)}
            if len({arrays[name].shape[0] for name in elements}) > 1:
                raise HpckitError(f"{file.path}: the arrays of {demo} differ in length.")
            if "notes" not in attrs:
                if not channels and (unused := _arrays(group)):
                    notes.append(
                        f"not among the channels: {listing(unused)}. --channels takes them by name"
                    )
                attrs["notes"] = notes
            values = np.column_stack([_read(arrays[name]) for name in elements])
            yield Episode(
                demo,
                values,
                tuple(element for own in elements.values() for element in own),
                np.arange(len(values)) / rate if rate else None,
                {name: demo in members for name, members in masks.items()},
                attrs,
            )


def _arrays(group: h5py.Group | None) -> dict[str, h5py.h5d.DatasetID]:
    """The numeric arrays with one number or vector a step, which leaves out images.

    h5py's Dataset objects would take longer to make than such an array takes to read.
    """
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


def _read(array: h5py.h5d.DatasetID) -> np.ndarray:
    values = np.empty(array.shape, array.dtype)
    array.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values
