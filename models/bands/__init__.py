"""Choosing the few bands that tell the classes apart."""
