"""Hyperspectral cubes: calibrating, aligning, denoising, sampling and staging."""
