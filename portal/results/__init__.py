"""What followed each automation's messages."""
