"""WhatsApp numbers, and the agents that speak through them."""
