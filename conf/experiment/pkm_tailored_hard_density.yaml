# @package _global_
defaults:
  - pkm_hard_density
name: pkm_tailored_hard_density
sample:
  tailored: true
