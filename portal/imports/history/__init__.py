"""The purchases, prescriptions and RB codes that a file brings: judged, stored, taken back and exported."""
