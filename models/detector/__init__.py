"""The plant detector. This is the only code that imports torch."""
