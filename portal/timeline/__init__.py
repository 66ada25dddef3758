"""A contact's history across all features."""
