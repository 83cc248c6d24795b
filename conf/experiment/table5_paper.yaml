# @package _global_
# table5 at the paper's size. It needs a GPU.
defaults: [table5, paper]
