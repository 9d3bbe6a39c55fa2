import statistics

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matfuse.transforms.median import select_upper_median


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=200))
def test_upper_median_equals_the_standard_library(values):
    array = np.array(values, np.float32)
    assert select_upper_median(array) == statistics.median_high(values)
    assert array.tolist() == values
