"""Reading the holes of a rack with a detector, scoring that reading, and sorting tubes into a pattern."""
