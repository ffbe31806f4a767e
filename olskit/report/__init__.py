"""A whole analysis as one self-contained HTML page."""

from olskit.report.page import render_report

__all__ = ["render_report"]
