"""Reading and writing layers and tables."""
