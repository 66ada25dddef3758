"""Creates or updates an organization from a JSON file, through the same use cases as the pages."""
