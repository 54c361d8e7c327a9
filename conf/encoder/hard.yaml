_target_: pipeline.encoders.Hard
