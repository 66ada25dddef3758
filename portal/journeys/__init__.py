"""The engine: who enters which automation, and whether each message goes, waits or stops."""
