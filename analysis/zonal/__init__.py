"""Zonal statistics: what the pixels inside each polygon say."""
