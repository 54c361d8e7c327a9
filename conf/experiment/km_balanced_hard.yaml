# @package _global_
# A control: plain k-means on the sample that purity k-means gets.
defaults:
  - km_hard
name: km_balanced_hard
sample:
  balanced: true
