"""What listens to the verifier's events: the recorder, the diagnoser and the overlay. No ROS."""
