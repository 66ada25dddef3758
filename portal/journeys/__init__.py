"""The engine: who enters an automation, and whether each send goes, waits or ends."""
