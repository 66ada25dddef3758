"""Each affiliation's inbox, and the notices that reach it once."""
