# One webcam. Every parameter is listed in docs/reference/settings.md.
#
#   ros2 run v4l2_camera v4l2_camera_node
#   ros2 launch guardian_ros verifier.launch.py
#
# "/**" applies these under any namespace and node name.
/**:
  ros__parameters:
    cameras: [front]
    camera:
      front:
        # A topic that ends in /compressed is read as CompressedImage.
        topic: /image_raw

    # With no taught judge and no capable model, answer UNKNOWN instead of guessing.
    allow_guess: false

    # A webcam's exposure and focus need a moment after the robot leaves the picture.
    settle_s: 0.3
