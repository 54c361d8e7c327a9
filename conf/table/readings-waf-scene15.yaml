title: Readings of Li et al.
extends: readings-waf
overrides: [dataset=scene15, dataset.folds=5]
rows: {}
