# @package _global_
# A control: agglomerative clustering with one codebook for all classes.
defaults:
  - pkm_hard_density
  - override /codebook: purity_agglomerative
name: pac_hard_density
