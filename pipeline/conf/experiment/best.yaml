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
  zoom: ${if_dataset:caltech101,0.71,1}  # its finest detail tells least
colour:
  step: ${step:4}
  sizes: [1, 2, 4, 8]
colour_weight: 0.65
colour_dimensions: ${if_dataset:scene15,30,46}  # grey images have only 32 distinct statistics
mirror: ${if_dataset:caltech101,false,true}  # the objects of a Caltech class all face one way
projection:
  root: true
  dimensions: 78
  positions: 1.5
sample:
  size: ${sample:300000}
  images: 600
codebook:
  size: ${words:${if_dataset:caltech101,128,256}}  # its 21 regions make a vector long enough
  iterations: 30
encoder:
  intra: true
svm:
  C: [1, 2, 4, 16]
  denoise: 0.7
