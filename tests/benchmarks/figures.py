"""Plots for the docs."""

import io

from matplotlib.figure import Figure
from PIL import Image

PALETTE = 64  # Colours in a saved figure, which keeps it small.


def figure(rows, columns, inches, **shared):
    canvas = Figure(figsize=inches, dpi=90, layout="constrained")
    return canvas, canvas.subplots(rows, columns, squeeze=False, **shared).ravel()


def save(canvas, path):
    drawn = io.BytesIO()
    canvas.savefig(drawn, format="png")
    Image.open(drawn).convert("RGB").quantize(PALETTE, Image.Quantize.FASTOCTREE).save(path)
