_target_: pipeline.datasets.Dataset
name: scene15
subset: ${preset.subset}
train_per_class: ${oc.select:preset.train_per_class,100}
splits: ${preset.splits}

# `defaults` hold unless an experiment says otherwise. The others change the experiment that they name.
exceptions:
  defaults:
    image:
      upright: false  # read as stored, as the published runs did
      side: 300
  best:
    colour_dimensions: 30  # grey images have only 32 distinct statistics
