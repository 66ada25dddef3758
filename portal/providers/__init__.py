"""Adapters for outside services. They know protocols, and nothing of the database."""
