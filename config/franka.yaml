# A Franka FR3 with the Franka Hand. This file has not been run on the robot.
#
#   ros2 launch guardian_ros verifier.launch.py config:=/path/to/franka.yaml
#
# Start the driver with load_gripper:=true. Set the camera's topic, and add your namespace to the
# topics (the driver's franka.config.yaml sets NS_1). Then home the gripper, open it and close it
# on nothing, and copy its two positions into `open` and `closed`.
# `guardian doctor --config FILE` prints each signal's current range.
#
# Checked against frankarobotics/franka_ros2 43357d1 (v2.5.0): gripper_action_server.cpp,
# gripper.launch.py, franka_gripper_node.yaml, franka.launch.py, controllers.yaml and
# franka_robot_state_broadcaster.{hpp,cpp}.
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
        # The driver asks for 15 Hz. Avoid /joint_states, which only repeats this topic.
        topic: /franka_gripper/joint_states
        joint: fr3_finger_joint1  # The name starts with the driver's robot_type.
        role: gripper
        # The position is half the width, in metres. The standard fingers open to about 80 mm.
        open: 0.04
        closed: 0.0
        # may_pass: true  # Lets the gripper alone pass grasps and releases.
      # The next two arrive at 1 kHz. Lower the driver's convenience_publish_rate to save CPU time.
      wrench:
        # WrenchStamped: the arm's estimate of the external force and torque.
        topic: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        required: false
      joints:
        topic: /franka_robot_state_broadcaster/measured_joint_states
        required: false
