_target_: pipeline.features.Reduction
dimensions: 80
