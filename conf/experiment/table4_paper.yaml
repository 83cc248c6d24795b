# @package _global_
# table4 at the paper's size. It needs a GPU.
defaults: [table4, paper]
