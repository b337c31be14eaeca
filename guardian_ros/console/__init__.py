"""The web console. It is a client of a recording and of the node, and needs no ROS itself."""
