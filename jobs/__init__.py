"""Background work: the worker process, its tick, and the RQ entry points."""
