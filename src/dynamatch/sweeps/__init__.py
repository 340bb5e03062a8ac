"""Many learning runs, seeds by settings, on local cores or a Dask cluster."""
