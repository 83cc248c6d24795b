"""The geometry of a cell: the robot's URDF, the fixtures, the twin's true state, and the planner's model."""
