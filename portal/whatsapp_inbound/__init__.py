"""What providers report through their webhooks: receipts of our messages, and customers' replies."""
