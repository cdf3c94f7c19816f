# robomimic's Can, up to robosuite 1.4. The table is the rectangle around both bins.
rate: 20
roles:
  hand_position: robot0_eef_pos
  hand_orientation: robot0_eef_quat
  object_position: [object.0, object.1, object.2]
  object_orientation: [object.3, object.4, object.5, object.6]
  gripper: robot0_gripper_qpos
  grasped: grasped
  joints: robot0_joint_pos
  force: robot0_eef_force
  contacts: contacts
table: {x: [-0.095, 0.295], y: [-0.495, 0.525], height: 0.82}
grasp: {closed_below: 0.06, within: 0.06}
