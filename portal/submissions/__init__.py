"""What happens to a form that is posted twice, or after its session has ended."""
