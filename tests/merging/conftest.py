from tests.imports.conftest import bring, upload
from tests.shops.conftest import new_chain

__all__ = ["bring", "new_chain", "upload"]
