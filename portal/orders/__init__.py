"""Orders and prescriptions, as RB describes them."""
