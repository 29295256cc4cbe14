import pytest

from toolshed.shed import Shed


@pytest.fixture
def shed():
    return Shed(["DRL-001", "LAD-001", "SAW-001"])
