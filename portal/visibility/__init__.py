"""What a person limited to some shops may read, and the one place that enforces it."""
