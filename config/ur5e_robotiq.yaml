# A UR5e with a Robotiq 2F-85 gripper. This file has not been run on the robot.
#
#   ros2 launch guardian_ros verifier.launch.py config:=/path/to/ur5e_robotiq.yaml
#
# Set the camera's topic, and add your namespace to the topics and your prefix to the joint.
# Then open the gripper and close it on nothing, and copy its two positions into `open` and
# `closed`. `guardian doctor --config FILE` prints each signal's current range.
#
# Checked against:
#   UniversalRobots/Universal_Robots_ROS2_Driver 696e1a7: ur_controllers.yaml, ur_control.launch.py
#   ros-controls/ros2_controllers 94e74de: force_torque_sensor_broadcaster.cpp
#   PickNikRobotics/ros2_robotiq_gripper 3b6cf8f: hardware_interface.cpp, 2f_85.ros2_control.xacro,
#     2f_140.ros2_control.xacro
/**:
  ros__parameters:
    cameras: [front]
    camera:
      front:
        topic: /image_raw

    allow_guess: false  # If only a model that is at chance fits, answer UNKNOWN instead.

    signals: [gripper, wrench, joints]
    signal:
      gripper:
        topic: /joint_states
        joint: robotiq_85_left_knuckle_joint  # A 2F-140 has finger_joint, and 0.695 for 0.7929.
        role: gripper
        # The driver reports 0.7929 * (register - 3) / 227 radians, so these values assume that
        # the position register stops at 3 and at 230. Your fingertips may meet sooner, and
        # three counts sooner is enough for an empty gripper to seem to hold something.
        open: 0.0
        closed: 0.7929
        # may_pass: true  # Lets the gripper alone pass grasps and releases.
      wrench:
        # WrenchStamped. The driver's settings name ft_data, but the broadcaster ignores that.
        topic: /force_torque_sensor_broadcaster/wrench
        required: false
      joints:
        topic: /joint_states
        required: false
