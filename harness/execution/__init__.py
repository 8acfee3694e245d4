"""Where work is done: in supervised processes or on a Dask cluster."""
