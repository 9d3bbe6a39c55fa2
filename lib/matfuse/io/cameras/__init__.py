"""Camera calibration files, with one module for each family of formats."""
