"""The reports on trained classifiers."""
