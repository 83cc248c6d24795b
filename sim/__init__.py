"""The digital twin: simulated devices, the planner's model of the cell, and rendered datasets."""
