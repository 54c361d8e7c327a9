# @package _global_
defaults:
  - override /projection: pca
  - override /encoder: super_vector
  - override /kernel: linear
name: super_vector
codebook:
  size: ${words:1024}
pyramid:
  norm: l2
