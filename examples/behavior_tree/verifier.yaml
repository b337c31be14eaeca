# For a behaviour tree. Replace the camera with your own.
/**:
  ros__parameters:
    cameras: [front]
    camera:
      front:
        topic: /image_raw

    allow_guess: false

    # The tree counts the retries. A FAIL then advises RETRY, or REPLAN for a wrong object,
    # however often it happens.
    max_retries: -1
