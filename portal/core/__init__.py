"""Settings, database, clock, encryption, translation and queue: what every feature stands on."""
