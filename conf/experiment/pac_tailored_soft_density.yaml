# @package _global_
defaults:
  - pac_tailored_hard_density
  - override /encoder: soft
name: pac_tailored_soft_density
