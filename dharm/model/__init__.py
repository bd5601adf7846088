"""The harmonium: arrays in, arrays out. Nothing here knows of files, text or Dask."""
