"""Numbering the different values of a column of integers, such as the identifiers in a panel."""

import numpy as np

from linalg.compiled import Ints, kernel


def number_integers(values: Ints) -> tuple[Ints, Ints] | None:
    """Each row's code, and the values in order of appearance; None if their range is too wide.

    A table with a place for every value in the range is several times as quick as a hash table.
    """
    low = int(values.min())
    if (span := int(values.max()) - low + 1) > 2 * len(values):
        return None
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False  # so that one compilation serves
    codes, distinct = np.empty(len(values), np.int64), np.empty(span, np.int64)
    count = _number(values, low, np.full(span, -1), codes, distinct)
    return codes, distinct[:count].copy()


@kernel
def _number(values: Ints, low: int, table: Ints, codes: Ints, distinct: Ints) -> int:
    count = 0
    for row in range(len(values)):
        place = np.uint64(values[row] - low)
        if table[place] < 0:
            table[place], distinct[count] = count, values[row]
            count += 1
        codes[row] = table[place]
    return count
