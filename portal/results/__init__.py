"""What followed each automation's messages, what they cost, and what a hold-out shows that they earned."""
