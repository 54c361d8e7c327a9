# @package _global_
defaults:
  - llc
  - override /encoder: hard
name: vq
pyramid:
  weights: [0.25, 0.25, 0.5]
