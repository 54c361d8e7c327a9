# @package _global_
# A control: tailored codebooks from plain k-means.
defaults:
  - km_hard_density
name: km_tailored_hard_density
sample:
  balanced: true
  tailored: true
