_target_: pipeline.encoders.Soft
