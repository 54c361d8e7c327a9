# @package _global_
defaults:
  - km_hard
  - override /codebook: purity_kmeans
name: pkm_hard
sample:
  balanced: true
