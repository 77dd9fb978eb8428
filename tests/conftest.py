import pytest


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the campaigns at full length")


@pytest.fixture
def rounds(request):
    """Chooses between a campaign's short form and its long one."""
    return lambda short, long: long if request.config.getoption("--soak") else short


@pytest.fixture
def robot(tmp_path):
    from peers import Robot

    with Robot(tmp_path / "node.log") as robot:
        yield robot
