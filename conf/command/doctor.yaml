# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.commands.tasks.doctor.DoctorTask}
help:
  order: 16
  summary: "Check the installation, and a real cell without moving it."
  examples:
    - cell=real address=192.168.125.1
