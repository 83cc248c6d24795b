defaults:
  - override /recipe: photos
input: {_target_: backlit.BacklitSource}
