"""Run a list of resumable tasks on threads or on a Dask cluster."""
