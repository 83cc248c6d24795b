# @package _global_
# table6 at the paper's size. It needs a GPU.
defaults: [table6, paper]
