# @package _global_
defaults:
  - override /features: patch_sift
  - override /encoder: llc
  - override /pyramid: quadtree
  - override /kernel: linear
name: llc
image:
  rows: null
sample:
  size: ${sample:200000}
codebook:
  size: ${words:1024}
svm:
  C: 10
