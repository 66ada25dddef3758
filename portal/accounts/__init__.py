"""Organizations, users, their affiliations, and signing in."""
