import contextlib

import pytest

from tests.cluster.lab import Lab


@pytest.fixture
def lab(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Lab(tmp_path, stack)
