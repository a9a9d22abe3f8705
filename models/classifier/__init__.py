"""The one classifier path, from rows of a table to a validated model."""
