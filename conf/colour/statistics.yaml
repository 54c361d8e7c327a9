_target_: pipeline.features.ColourStatistics
step: ${step:8}
