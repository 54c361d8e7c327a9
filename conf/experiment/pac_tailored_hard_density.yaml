# @package _global_
defaults:
  - pkm_tailored_hard_density
  - override /codebook: purity_agglomerative
name: pac_tailored_hard_density
