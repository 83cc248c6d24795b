"""Procedures that drive a cell to take captures: held objects, the calibration board, the table, and UV pairs."""
