"""The login, one's own security, an organization's people, and the system administrator's pages."""
