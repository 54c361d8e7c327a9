# A table's runs are its rows times its variants. Its published figures lie beside this file, read only to draw it.
title: Table 1 of Trichet and O'Connor
overrides: [dataset=voc2007, svm.in_bytes=true, disk_gb=8.8]
rows:
  km_hard: [experiment=km_hard, search=shortlist]
  pkm_hard: [experiment=pkm_hard, search=shortlist, search.neighbours=1]
  pkm_hard_density: [experiment=pkm_hard_density, search=shortlist, search.neighbours=1]
  pkm_tailored_hard_density: [experiment=pkm_tailored_hard_density, search=shortlist, search.neighbours=1]
  pac_tailored_hard_density: [experiment=pac_tailored_hard_density, search=shortlist]
  km_soft: [experiment=km_soft, search=shortlist]
  pac_tailored_soft_density: [experiment=pac_tailored_soft_density, search=shortlist]
  super_vector: [experiment=super_vector, search=shortlist]
  fisher: [experiment=fisher]
  km_vlad: [experiment=km_vlad, search=shortlist, search.neighbours=1, projection.in_bytes=true]
  pac_tailored_vlad: [experiment=pac_tailored_vlad, search=shortlist, search.neighbours=1, projection.in_bytes=true]
