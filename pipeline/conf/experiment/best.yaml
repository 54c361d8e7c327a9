# @package _global_
# Every hand-crafted ingredient that is known to help.
defaults:
  - override /colour: statistics
  - override /projection: pca
  - override /codebook: gmm
  - override /encoder: fisher
  - override /kernel: linear
name: best
features:
  sizes: [2, 3, 4, 6, 8, 11, 16]
colour:
  step: ${step:4}
mirror: true
projection:
  root: true
  dimensions: 78
  positions: 0.5
encoder:
  intra: true
