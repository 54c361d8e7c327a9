# @package _global_
# Half as many.
codebook:
  size: ${words:${if_dataset:caltech101,64,128}}
