"""Regression on named data."""

from olskit.messages import DataNote

__all__ = ["DataNote"]
