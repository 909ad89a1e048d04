"""Episodes to and from zarr: labels, the store and generation."""
