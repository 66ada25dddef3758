"""Background work: the worker process, its tick, and the RQ entry points."""

import portal  # noqa: F401  It forwards this package's released names too.
