"""A customer's rights under the LGPD: a copy of all that is held on them, and its erasure."""
