# @package _global_
# The strongest recipe that we have found with nothing pretrained. `without=NAME` takes one ingredient away.
# Each benchmark's file in dataset/ holds its exceptions.
defaults:
  - override /features: multiscale
  - override /colour: statistics
  - override /projection: pca
  - override /codebook: gmm
  - override /encoder: fisher
  - override /pyramid: weighted
  - override /kernel: linear
name: best
image:
  rows: null
colour:
  step: ${step:4}
  sizes: [1, 2, 4, 8]
colour_weight: 0.65
colour_dimensions: 46
mirror: true
projection:
  root: true
  dimensions: 78
  positions: 1.5
sample:
  size: ${sample:300000}
  images: 600
codebook:
  size: ${words:256}
  iterations: 30
encoder:
  intra: true
svm:
  C: [1, 2, 4, 16]
  denoise: 0.7
