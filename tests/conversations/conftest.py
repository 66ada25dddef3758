from tests.whatsapp_inbound.conftest import on_evolution, on_meta  # noqa: F401
