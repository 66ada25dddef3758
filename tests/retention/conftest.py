from tests.imports.conftest import bring, upload

__all__ = ["bring", "upload"]
