"""What providers report through their webhooks: receipts, customers' replies, and what the shop's phone wrote."""
