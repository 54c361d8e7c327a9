# @package _global_
# What each ingredient of the best recipe adds, and what it costs.
hydra:
  sweeper:
    params:
      evaluate: validation
      experiment: best
      time_encoding: true
      without: nothing,root_sift,scales,positions,intra,gaussians,pyramid,mirror,colour,denoise
