# @package _global_
# Li et al.'s thresh2.
hydra:
  sweeper:
    params:
      evaluate: validation
      experiment: llc
      pruning: waf
      pruning.threshold: 0.01,0.1,0.5,1,2
