"""Takes the pictures of the manual and of the README from the demo. `scripts/screenshots` runs it."""
