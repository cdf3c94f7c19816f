# A LeRobot dataset whose state is its joints. Nothing else has a usual name there.
roles:
  joints: observation.state
angle_unit: unknown
