_target_: pipeline.features.Phow
step: ${step:3}
