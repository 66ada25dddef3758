"""The list of customers to phone."""
