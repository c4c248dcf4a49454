from dataclasses import replace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def off_centre(place, line, moved):
    """Four shots by one lens, whose pixels are not square and whose axis is not in the middle."""
    first = line[0].camera
    lens = first.intrinsics * [1, 1.03, 1] + np.array([[0, 0, 21.3], [0, 0, -12.6], [0, 0, 0]])
    first = replace(first, intrinsics=lens)
    steps = [((2 * i, -0.3 * (i % 2), 0.5 * i), (0, 1.5 * i, i % 2)) for i in range(4)]
    return [place.photograph(moved(first, *step)) for step in steps]
