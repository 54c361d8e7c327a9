# @package _global_
codebook:
  size: ${words:64}
