import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import linalg


@given(
    st.lists(st.integers(0, 30), min_size=16, max_size=50),
    st.sampled_from([0, -7, -(2**63), 2**63 - 31]),
)
def test_integers_are_numbered_as_they_first_appear(steps, start):
    values = [start + step for step in steps]
    codes, distinct = linalg.number_integers(np.repeat(values, 2)[::2])
    assert distinct.tolist() == list(dict.fromkeys(values))
    assert distinct[codes].tolist() == values


def test_a_wide_range_is_left_to_a_hash_table():
    assert linalg.number_integers(np.array([-(2**63), 2**63 - 1])) is None
