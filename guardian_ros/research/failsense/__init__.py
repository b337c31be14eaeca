"""The method `failsense`: I-FailSense's heads (Grislain et al., arXiv 2509.16072)."""
