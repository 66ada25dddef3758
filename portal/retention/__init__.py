"""Empties old event bodies, message texts and replies, after as many months as each organization chooses."""
