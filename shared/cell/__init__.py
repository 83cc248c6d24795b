"""The device protocols that the twin and the drivers implement, and the settings that describe a cell."""

from .capture import Calibration, Capture
from .held_object import HeldObject
from .interface import Booth, Cell, Gripper, Lights, Operator, Robot, Sensor
from .setup import Setup

__all__ = [
    "Booth",
    "Calibration",
    "Capture",
    "Cell",
    "Gripper",
    "HeldObject",
    "Lights",
    "Operator",
    "Robot",
    "Sensor",
    "Setup",
]
