import pytest

from portal.core import crypto
from portal.core.errors import SetupError


def test_a_secret_opens_only_in_its_own_place(servers):
    sealed = crypto.seal("segredo ótico", "connections/1/secret")
    assert sealed.startswith("v1:") and sealed != crypto.seal("segredo ótico", "connections/1/secret")
    assert crypto.unseal(sealed, "connections/1/secret") == "segredo ótico"
    with pytest.raises(SetupError, match="connections/2/secret does not open"):
        crypto.unseal(sealed, "connections/2/secret")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"RB_JOURNEYS_SECRETS_ENCRYPTION_KEY": "6b" * 32}, "does not open"),
        ({"RB_JOURNEYS_SECRETS_ENCRYPTION_KEY_VERSION": "v2"}, "key version v1"),
    ],
)
def test_another_key_or_version_is_explained(configure, change, message):
    sealed = crypto.seal("segredo", "here")
    configure(**change)
    with pytest.raises(SetupError, match=message):
        crypto.unseal(sealed, "here")


@pytest.mark.parametrize("stored", ["v1:", "v1:abc", "v1:" + "A" * 60])
def test_a_damaged_value_is_explained(servers, stored):
    with pytest.raises(SetupError, match="does not open"):
        crypto.unseal(stored, "here")
