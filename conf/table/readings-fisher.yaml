title: Readings of Chatfield et al.'s Fisher vector
overrides: [dataset=voc2007, experiment=fisher, evaluate=validation, svm.in_bytes=true]
rows:
  fisher: []
  fisher.low_floor: [codebook.variance_floor=0.0001]
  fisher.root_first: [encoder.root=true, kernel=linear]
  fisher.no_region_norm: [pyramid.norm=none]
