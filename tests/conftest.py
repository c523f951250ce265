import os

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import NO_BROWSER, Lab, find_browser

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def _running_lab(tmp_path_factory):
    if find_browser() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(_running_lab):
    """The real JupyterLab in Chromium; see tests/lab.py. Its notebooks close after each test."""
    yield _running_lab
    _running_lab.close_notebooks()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # The longest tests start first, so that no core waits for one of them at the end.
    items.sort(key=lambda item: item.path.name not in ("test_notebooks.py", "test_exercises.py"))
    for item in items:
        if "lab" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group("browser"))  # one JupyterLab serves them all
        elif item.path.parent.name == "classroom":  # so that each file's class is graded once
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
