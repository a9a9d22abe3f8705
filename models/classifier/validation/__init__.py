"""Choosing a method and scoring that choice, with groups kept whole."""
