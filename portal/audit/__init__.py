"""The append-only record of what administrators did."""
