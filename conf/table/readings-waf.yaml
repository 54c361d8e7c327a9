title: Readings of Li et al.
overrides: [dataset=voc2007, experiment=llc, evaluate=validation]
rows:
  before: []
  after: [pruning=waf]
  after.plain_thresh1: [pruning=waf, pruning.metric=plain]
  after.affinity: [pruning=waf, pruning.criterion=affinity]
