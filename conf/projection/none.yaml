_target_: pipeline.features.Reduction
