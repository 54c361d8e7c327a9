# @package _global_
defaults:
  - override /projection: pca
  - override /codebook: gmm
  - override /encoder: fisher
  - override /kernel: hellinger
name: fisher
pyramid:
  norm: l2
