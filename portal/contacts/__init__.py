"""Who the customers are, how to recognise them, and whether they agree to be messaged."""
