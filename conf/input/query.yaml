# @package _global_
# Images from a web search.
defaults:
  - override /recipe: photos
input: {_target_: inhand.shared.recipes.sources.web.WebSearchSource}
