# @package _global_
# The strongest recipe that we have found on a frozen DINOv2-small. The first three channels share one pass through it.
defaults:
  - override /features: network
  - override /projection: whiten
  - override /encoder: llc
  - override /pyramid: none
  - override /kernel: linear
name: pretrained
image:
  rows: null
  side: null
  area: 250000
features:
  side: 280
projection:
  dimensions: 256
sample:
  size: ${sample:60000}
  images: 1500
codebook:
  size: ${words:1024}
  iterations: 8
svm:
  C: 3
  primal_above: 6000
channels:
  residuals:
    weight: 0.7
    projection: {dimensions: null, whiten: false}
    codebook: {size: "${words:32}"}
    encoder: {_target_: pipeline.encoders.Vlad}
  summary:  # the class tokens, less their mean: one word's plain residual
    weight: 0.85
    features: {tokens: summary}
    projection: {dimensions: null, whiten: false}
    sample: {size: 1000}
    codebook: {_target_: pipeline.codebooks.KMeans, size: 1}
    pruning: null
    encoder: {_target_: pipeline.encoders.Vlad, intra: false}
  sift:  # this and the next are `compact`'s two channels
    weight: 0.9
    features: {_target_: pipeline.features.MultiscaleSift, step: "${step:2}"}
    image: &small {area: 30000}
    projection: {root: true, dimensions: 62, whiten: false, positions: 0.25}
    sample: &few {size: "${sample:60000}", images: 200}
    codebook: &gaussians {_target_: pipeline.codebooks.GaussianMixture, size: "${words:128}", iterations: 15}
    encoder: &fisher {_target_: pipeline.encoders.Fisher, intra: true}
    pyramid: &quarters {grids: [[1, 1], [2, 2]]}
  colours:
    weight: 0.45
    features: {_target_: pipeline.features.ColourStatistics, step: "${step:4}", sizes: [4, 8]}
    image: *small
    projection: {dimensions: 62, whiten: false, positions: 0.25}
    sample: *few
    codebook: *gaussians
    encoder: *fisher
    pyramid: *quarters
