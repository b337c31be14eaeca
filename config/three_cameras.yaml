# An arm with two fixed cameras and one on its wrist. Every parameter is listed in
# docs/reference/settings.md.
#
#   ros2 launch guardian_ros verifier.launch.py config:=/path/to/three_cameras.yaml
#
# Raw images need fastdds_large_images.xml in the environment of each camera driver.
/**:
  ros__parameters:
    # The model sees them in this order: all start frames, then all end frames.
    # Plans are checked against the first.
    cameras: [left, right, wrist]
    camera:
      left:
        topic: /camera/left/color/image_raw
      right:
        topic: /camera/right/color/image_raw
      wrist:
        topic: /camera/wrist/color/image_raw
        moving: true  # It rides on the robot, so it is never cropped.
        required: false  # Without it, the verdict comes from the other two.

    model: auto  # The best that fits this machine.
    runtime: auto
    allow_guess: false  # If only a model that is at chance fits, answer UNKNOWN instead.

    max_frame_age_s: 0.5  # A frame further than this from its moment gives UNKNOWN.
    timeout_s: 30

    max_retries: 3  # Then REPLAN.
    max_replans: 3  # Then ABORT.
    replan_on: [wrong_object]  # Trying the same step again would not help.
    explain: on_failure
