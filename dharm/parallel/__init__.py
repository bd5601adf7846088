"""Where work runs. The only package that imports `distributed`."""
