"""Leaf spectra: spectrometer files, and tables with a column for each wavelength."""
