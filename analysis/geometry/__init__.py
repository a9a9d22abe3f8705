"""Shapes, boxes and distances, with no knowledge of imagery or tables."""
