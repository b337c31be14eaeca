"""Judging by what the robot felt: rules for a gripper, and a judge that was taught signals."""
