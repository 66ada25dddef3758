"""The shops of a chain: each one's number, address, hours and closed days."""
