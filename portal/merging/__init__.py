"""Finding two contacts of one person, and making them one."""
