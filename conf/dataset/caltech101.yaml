_target_: pipeline.datasets.Dataset
name: caltech101
subset: ${preset.subset}
train_per_class: ${oc.select:preset.train_per_class,30}
splits: ${preset.splits}

# `defaults` hold unless an experiment says otherwise. The others change the experiment that they name.
exceptions:
  defaults:
    image:
      upright: false  # read as stored, as the published runs did
      side: 300
  best:
    features:
      zoom: 0.71  # its finest detail tells least
    mirror: false  # the objects of a class all face one way
    pyramid:  # they are centred too
      _target_: pipeline.encoders.Pyramid
      grids: [[1, 1], [2, 2], [4, 4]]
      weights: [1, 0.7, 0.6]
    codebook:
      size: ${words:128}  # 21 regions make a vector long enough
