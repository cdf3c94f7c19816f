# robomimic's Can, from robosuite 1.5, and PickPlaceCans. The table is the rectangle around both bins.
rate: 20
roles:
  hand_position: robot0_eef_pos
  hand_orientation: robot0_eef_quat
  object_position: [object.7, object.8, object.9]
  object_orientation: [object.10, object.11, object.12, object.13]
  gripper: robot0_gripper_qpos
  grasped: grasped
  joints: robot0_joint_pos
  force: robot0_eef_force
  contacts: contacts
table: {x: [-0.095, 0.295], y: [-0.495, 0.525], height: 0.82}
grasp: {closed_below: 0.06, within: 0.06}
