_target_: pipeline.features.VlfeatPhow
step: ${step:3}
