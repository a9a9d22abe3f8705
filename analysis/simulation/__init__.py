"""A simulated potato trial with known truth."""
