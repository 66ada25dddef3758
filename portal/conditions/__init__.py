"""Who gets what. Each condition is one class, and one line in `registry`."""
