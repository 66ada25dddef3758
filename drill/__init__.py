"""The fault drill: breaks a running installation, then judges it from outside. See docs/guarantees.md."""
