# @package _global_
defaults:
  - override /recipe: null
command: {_target_: inhand.shared.recipes.tubes.collection.PlanTask}
help:
  order: 2
  summary: "Plan observation poses and the route through them."
  examples:
    - plan.theta_deg=45
