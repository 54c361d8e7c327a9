# @package _global_
defaults:
  - pkm_hard
name: pkm_hard_density
encoder:
  density: true
