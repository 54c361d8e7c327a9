# @package _global_
# Wp of Trichet and O'Connor's eq. 7.
hydra:
  sweeper:
    params:
      evaluate: validation
      experiment: pkm_hard_density
      codebook: purity_agglomerative
      codebook.purity_weight: 0,0.25,0.5,1,2
