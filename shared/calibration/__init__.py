"""Hand-eye calibration of a fixed camera: from a cell's scans of a board, from saved images, or from point pairs."""
