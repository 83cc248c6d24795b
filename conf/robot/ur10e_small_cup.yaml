# With a cup of 6 mm, for small, light parts.
defaults:
  - ur10e_suction
  - _self_
built_in: ur10e/ur10e_small_cup.urdf
