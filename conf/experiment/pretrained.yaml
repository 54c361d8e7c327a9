# @package _global_
defaults:
  - override /features: network
  - override /encoder: llc
  - override /pyramid: none
  - override /kernel: linear
name: pretrained
image:
  rows: null
  side: null
  area: 250000
sample:
  size: ${sample:100000}
codebook:
  size: ${words:1024}
svm:
  C: [1, 10]
