"""Figures by plot."""
