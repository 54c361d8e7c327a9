# @package _global_
# The strongest recipe that we have found with nothing pretrained. `without=NAME` takes one ingredient away.
defaults:
  - override /features: multiscale
  - override /colour: statistics
  - override /projection: pca
  - override /codebook: gmm
  - override /encoder: fisher
  - override /pyramid: weighted
  - override /kernel: linear
name: best
features:
  zoom: ${by_dataset:1,{caltech101:0.71}}  # its finest detail tells least
colour:
  step: ${step:4}
  sizes: [1, 2, 4, 8]
colour_weight: 0.65
colour_dimensions: ${by_dataset:46,{scene15:30}}  # grey images have only 32 distinct statistics
mirror: ${by_dataset:true,{caltech101:false}}  # the objects of a Caltech class all face one way
projection:
  root: true
  dimensions: 78
  positions: 1.5
sample:
  size: ${sample:300000}
  images: 600
codebook:
  size: ${words:${by_dataset:256,{voc2007:384,caltech101:128}}}  # Caltech's 21 regions make a vector long enough
  iterations: 30
encoder:
  intra: true
svm:
  C: [1, 2, 4, 16]
  denoise: 0.7
