# @package _global_
# table3 at the paper's size. It needs a GPU.
defaults: [table3, paper]
