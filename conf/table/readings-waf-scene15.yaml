title: Readings of Li et al.
extends: readings-waf-caltech101
overrides: [dataset=scene15]
rows: {}
