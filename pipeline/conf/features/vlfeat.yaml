# @package _global_
features:
  _target_: pipeline.features.VlfeatPhow
  step: ${step:3}
image:
  rows: 480
