_target_: pipeline.encoders.Pyramid
