"""The customers worth writing to now: expiring prescriptions, long absences, and lens refills."""
