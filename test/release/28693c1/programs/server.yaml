server_fields:
  reasoning_effort: medium
  seed: 7
