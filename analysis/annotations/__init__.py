"""Marked plants: importing them, cutting them into examples, and scoring against them."""
