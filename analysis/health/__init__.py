"""Health classes: a survey's labels, and a classifier's verdicts."""
