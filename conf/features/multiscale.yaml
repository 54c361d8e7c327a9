_target_: pipeline.features.MultiscaleSift
step: ${step:2}
