"""What every picking application shares: grasps from masks, their back-projection to 3D, and the attempt log."""
