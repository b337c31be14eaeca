"""The verifier as a ROS 2 node."""
