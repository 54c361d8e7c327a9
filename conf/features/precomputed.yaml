_target_: pipeline.features.Precomputed
