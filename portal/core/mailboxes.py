"""E-mail addresses as they go on the wire."""

from email.headerregistry import Address

from portal.core.text import one_line


def mailbox(name: str, address: str) -> Address:
    """Raises ValueError unless the address has a local part and a domain that can be encoded."""
    local, _, domain = address.rpartition("@")
    if not (local and domain):
        raise ValueError("not an address")
    return Address(one_line(name), local, domain.encode("idna").decode())
