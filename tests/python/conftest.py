import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own runs, and its own ledger of looks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::mltrade.RunWarning")
