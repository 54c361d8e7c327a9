# A row is EXPERIMENT.READING. The report sets it against the baseline under the same reading, or else the plain baseline.
title: Readings of Trichet and O'Connor
overrides: [dataset=voc2007, evaluate=validation, search=shortlist, search.neighbours=1, svm.in_bytes=true]
rows:
  km_hard: [experiment=km_hard]
  pkm_hard: [experiment=pkm_hard]
  pkm_hard.plain_sample: [experiment=pkm_hard, sample.balanced=false]
  pkm_hard_density: [experiment=pkm_hard_density]
  pkm_hard_density.plain_sample: [experiment=pkm_hard_density, sample.balanced=false]
  pac_hard_density: [experiment=pac_hard_density]
  pac_hard_density.plain_sample: [experiment=pac_hard_density, sample.balanced=false]
  pac_hard_density.plain_distance: [experiment=pac_hard_density, codebook.metric=plain]
  pac_hard_density.only_eq8_squared: [experiment=pac_hard_density, codebook.radius_power=2]
  pac_hard_density.only_eq9_squared: [experiment=pac_hard_density, codebook.radius_power=0.5]
  pac_hard_density.no_eq9: [experiment=pac_hard_density, codebook.radius_power=0]
  pac_hard_density.low_floor: [experiment=pac_hard_density, codebook.radius_floor=0.1]
  pac_hard_density.high_floor: [experiment=pac_hard_density, codebook.radius_floor=1]
  pac_hard_density.few_candidates: [experiment=pac_hard_density, codebook.neighbours=3]
  pac_hard_density.many_candidates: [experiment=pac_hard_density, codebook.neighbours=24]
