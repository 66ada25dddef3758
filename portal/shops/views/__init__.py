"""The pages of shops, and the shop filter that other pages share."""
