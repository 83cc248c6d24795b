"""Kinematics, collision checking, view selection and path planning for arms that hold an object."""
