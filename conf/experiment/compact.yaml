# @package _global_
# What `bovw fit` and the estimators use unless told otherwise: a small Fisher vector, for a few hundred photos.
defaults:
  - override /features: multiscale
  - override /colour: statistics
  - override /projection: pca
  - override /codebook: gmm
  - override /encoder: fisher
  - override /pyramid: quarters
  - override /kernel: linear
name: compact
image:
  rows: null
  area: 60000
colour:
  step: ${step:4}
  sizes: [4, 8]
projection:
  root: true
  dimensions: 62
  positions: 0.25
sample:
  size: ${sample:60000}
  images: 200
codebook:
  size: ${words:128}
  iterations: 15
encoder:
  intra: true
svm:
  C: 10
  denoise: 0.7
  primal_above: 5000  # its vectors are so long that a larger kernel matrix costs more than the descent
