"""Universal Robots arms, with a Robotiq gripper or suction."""
