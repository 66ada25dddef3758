"""The list of customers to phone, and what came of each call."""
