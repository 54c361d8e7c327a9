# @package _global_
defaults:
  - llc
  - override /codebook: dictionary
  - override /encoder: sparse
name: scspm
