"""What failed in a clip, when, and how badly. After RoboGaze (Nguyen et al., arXiv 2606.28385)."""
