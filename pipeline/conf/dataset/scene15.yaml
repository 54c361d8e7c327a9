# @package _global_
dataset:
  _target_: pipeline.datasets.Dataset
  name: scene15
  subset: ${preset.subset}
  train_per_class: ${oc.select:preset.train_per_class,100}
  splits: ${preset.splits}
image:
  upright: false  # read as stored, as the published runs did
  side: 300
