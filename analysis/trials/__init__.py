"""Trials: their design, the models that compare treatments, and epidemics."""
