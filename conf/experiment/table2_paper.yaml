# @package _global_
# table2 at the paper's size. It needs a GPU.
defaults: [table2, paper]
