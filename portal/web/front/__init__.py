"""The asynchronous front of `jornadas web`: whatever waits, for a client or for its turn, waits here with no thread."""
