"""Tables as people save them."""

from olskit.reading.table import read_table

__all__ = ["read_table"]
