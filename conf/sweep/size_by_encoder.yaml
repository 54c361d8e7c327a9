# @package _global_
# Codebook size by encoder.
hydra:
  sweeper:
    params:
      evaluate: validation
      experiment: km_hard,km_soft,km_vlad,fisher
      codebook.size: 16,64,256
