# The dimensions, types and severities are RoboGaze's (Nguyen et al., arXiv 2606.28385).
# A model is shown each `meaning` as one choice of a question. docs/guides/diagnosing.md has the format.
version: 1
dimensions:
  task_progress:
    meaning: The robot misses, drops or misplaces an object, or leaves the work undone.
    types:
      task_incompletion: {severity: 4, whole_step: true, meaning: "The robot acts, but the work is not done."}
      failed_grasp: {severity: 4, meaning: The gripper goes for an object and does not get hold of it.}
      failed_placement: {severity: 4, meaning: "An object is dropped, or does not end up where it was being put."}
      premature_termination: {severity: 4, whole_step: true, meaning: The robot stops in the middle of the work.}
      ambiguous_task_success: {severity: 3, whole_step: true, meaning: The result is only partly what was asked for.}
  instruction_consistency:
    meaning: The robot does something other than what it was told.
    types:
      wrong_effector: {severity: 4, meaning: The robot uses another arm or tool than it was told to.}
      wrong_object: {severity: 4, meaning: The robot handles another object than it was told to.}
      wrong_target_location: {severity: 4, meaning: The object is taken to another place than the one named.}
      wrong_action_order: {severity: 3, meaning: The actions are done in the wrong order.}
      ignored_instruction_constraint: {severity: 4, meaning: The robot ignores a condition that the instruction sets.}
  object_scene_consistency:
    meaning: An object appears, vanishes or changes by itself.
    real_camera: false
    types:
      object_hallucination: {severity: 4, meaning: An object appears from nowhere.}
      object_disappearance: {severity: 5, meaning: An object vanishes with nothing to hide it.}
      object_identity_swap: {severity: 4, meaning: An object turns into another one.}
      object_distortion: {severity: 3, meaning: "A rigid object bends, melts or stretches."}
      object_color_or_shape_drift: {severity: 3, meaning: An object slowly changes its colour or its shape.}
  robot_body_consistency:
    meaning: The robot's own body gains, loses or deforms a part.
    real_camera: false
    types:
      hallucinated_robot_part: {severity: 5, meaning: The robot grows a part that it did not have.}
      missing_robot_part: {severity: 4, meaning: A part of the robot vanishes.}
      duplicated_arm_or_gripper: {severity: 5, meaning: An arm or a gripper is there twice.}
      robot_body_deformation: {severity: 4, meaning: A rigid part of the robot bends or melts.}
      left_right_robot_identity_confusion: {severity: 4, meaning: The left and right arms change places.}
  physical_plausibility:
    meaning: Something moves in a way that physics does not allow.
    real_camera: false
    types:
      object_teleportation: {severity: 5, meaning: An object jumps to another place without being carried.}
      object_floating: {severity: 4, meaning: An object hangs in the air with no support.}
      object_penetration: {severity: 4, meaning: One solid thing passes through another.}
      impossible_motion: {severity: 4, meaning: Something moves with nothing to move it.}
      grasp_without_visible_support: {severity: 4, meaning: An object follows a gripper that does not hold it.}
  visual_quality:
    meaning: The picture itself is faulty.
    types:
      blur: {severity: 2, meaning: The picture is blurred.}
      occlusion: {severity: 2, meaning: Something covers the lens.}
      frame_corruption: {severity: 3, meaning: "The picture is broken by noise, blocks or bands."}
      camera_instability: {severity: 2, meaning: The camera shakes.}
      low_visibility: {severity: 2, meaning: The picture is too dark or too bright.}
