# An SO-101 follower arm, which has no force sensor. This file has not been run on the robot.
#
#   ros2 launch guardian_ros verifier.launch.py config:=/path/to/so101.yaml
#
# Set the camera's topic, and change /follower if your namespace differs. You must also measure
# `open` and `closed`, again after every calibration: open the gripper, close it on nothing, and
# copy its two positions. `guardian doctor --config FILE` prints each signal's current range.
#
# Checked against legalaspro/so101-ros-physical-ai 58318c9: follower.launch.py,
# follower_controllers.yaml, so101_ros2_control.xacro and so101_arm.srdf.
# With JafarAbdi/ros2_so_arm100 5f1af89 (so_arm101.ros2_control.xacro and
# controllers_bringup.launch.py), the topic is /joint_states and the joint is gripper_joint.
/**:
  ros__parameters:
    cameras: [front]
    camera:
      front:
        topic: /image_raw

    allow_guess: false  # If only a model that is at chance fits, answer UNKNOWN instead.

    signals: [gripper, joints]
    signal:
      gripper:
        topic: /follower/joint_states  # 100 Hz.
        joint: gripper
        role: gripper
        # Placeholders, in radians. The driver's MoveIt poses are 1.5 and -0.16, but calibration
        # moves both. If `closed` is too low, an empty gripper seems to hold something.
        open: 1.5
        closed: 0.0
        # may_pass: true  # Lets the gripper alone pass grasps and releases.
      joints:
        topic: /follower/joint_states
        required: false
