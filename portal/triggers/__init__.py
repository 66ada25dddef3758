"""What starts a journey. Each trigger is one module, and one line in `registry`."""
