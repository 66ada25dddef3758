"""The scores from 0 to 10 that customers give, and the NPS that they add up to."""
