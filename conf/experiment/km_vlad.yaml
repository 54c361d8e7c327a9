# @package _global_
defaults:
  - override /projection: whiten
  - override /encoder: vlad
  - override /kernel: linear
name: km_vlad
codebook:
  size: ${words:256}
