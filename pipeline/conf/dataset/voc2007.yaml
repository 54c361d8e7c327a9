# @package _global_
dataset:
  _target_: pipeline.datasets.Dataset
  name: voc2007
  subset: ${preset.subset}
image:
  upright: false  # read as stored, as the published runs did
