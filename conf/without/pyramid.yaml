pyramid: {_target_: pipeline.encoders.Pyramid}
