_target_: pipeline.datasets.Dataset
name: voc2007
subset: ${preset.subset}

# `defaults` hold unless an experiment says otherwise. The others change the experiment that they name.
exceptions:
  defaults:
    image:
      upright: false  # read as stored, as the published runs did
  best:
    codebook:
      size: ${words:384}
