"""Formulas on tables that are never in memory at once: large files, and Dask DataFrames."""

from olskit.models.streaming.design import Block, StreamedDesign
from olskit.models.streaming.results import StreamedResults, fit_streamed
from olskit.models.streaming.sources import DaskSource, FileSource, Source

__all__ = [
    "Block", "DaskSource", "FileSource", "Source", "StreamedDesign", "StreamedResults",
    "fit_streamed",
]  # fmt: skip
