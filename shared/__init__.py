"""All that is the same in simulation and on hardware. Imports neither `sim` nor `real`."""
