version: 1
dimensions:
  task_progress:
    types:
      failed_grasp: {severity: 5}
  food_safety:
    meaning: Food is spilt or dirtied.
    types:
      spill: {meaning: Liquid leaves its cup., severity: 2}
