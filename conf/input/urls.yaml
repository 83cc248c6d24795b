# @package _global_
# Images from a list of URLs.
defaults:
  - override /recipe: photos
input: {_target_: inhand.shared.recipes.sources.web.UrlListSource}
