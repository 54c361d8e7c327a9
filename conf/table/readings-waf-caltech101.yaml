title: Readings of Li et al.
extends: readings-waf
overrides: [dataset=caltech101, dataset.folds=5]
rows: {}
