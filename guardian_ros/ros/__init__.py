"""The only code that imports ROS. It translates; the rules are in `guardian_ros.verifier`."""
