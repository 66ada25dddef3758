import pytest

from portal.operations import age_header


@pytest.fixture(autouse=True)
def cheap_passphrases(monkeypatch):
    monkeypatch.setattr(age_header, "WORK_FACTOR", 4)
