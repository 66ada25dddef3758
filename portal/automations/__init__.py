"""What to say and when: triggers, steps, their variables and sending hours."""
