_target_: pipeline.encoders.SuperVector
