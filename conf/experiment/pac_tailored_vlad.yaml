# @package _global_
defaults:
  - km_vlad
  - override /codebook: purity_agglomerative
name: pac_tailored_vlad
sample:
  balanced: true
  tailored: true
