# @package _global_
features:
  _target_: pipeline.features.Phow
  step: ${step:3}
image:
  rows: 480
