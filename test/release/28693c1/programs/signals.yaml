/**:
  ros__parameters:
    allow_guess: false
    signals: [gripper, wrench]
    signal:
      gripper: {topic: /joint_states, joint: finger_joint, role: gripper, open: 0.04, closed: 0.0}
      wrench: {topic: /wrench, required: false}
