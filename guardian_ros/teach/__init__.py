"""Teaching a judge from a robot's own episodes. Every method goes through `pipeline`."""
