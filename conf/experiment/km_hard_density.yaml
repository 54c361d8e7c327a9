# @package _global_
# A control: density correction on plain k-means.
defaults:
  - km_hard
name: km_hard_density
encoder:
  density: true
