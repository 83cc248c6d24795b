"""Capturing tubes and racks in a cell: in the hands, empty and pushed across the table, and filled."""
