"""The plant detector."""
