# The paper also has VQ on this set, and pruning does more to it than to LLC.
title: Readings of Li et al.
extends: readings-waf
overrides: [dataset=caltech101, dataset.folds=5]
rows:
  vq_before: [experiment=vq]
  vq_after: [experiment=vq, pruning=waf]
  vq_after.plain_thresh1: [experiment=vq, pruning=waf, pruning.metric=plain]
  vq_after.affinity: [experiment=vq, pruning=waf, pruning.criterion=affinity]
