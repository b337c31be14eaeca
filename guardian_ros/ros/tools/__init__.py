"""What the commands use to start a node, feed it and check its cameras."""
