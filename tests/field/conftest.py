import pytest

from tests.field.loopback import require_loopback_only


@pytest.fixture
def place_for_ray(tmp_path_factory, monkeypatch):
    """Nowhere to call, and a home folder that is not the user's."""
    require_loopback_only()
    home = tmp_path_factory.getbasetemp() / "home"  # one for all, as a process remembers its token
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
