"""What an automation would do with a period's history."""
