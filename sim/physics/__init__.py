"""Rigid-body simulation of the robot and its grippers. Only `bullet` imports PyBullet."""
