_target_: pipeline.encoders.Vlad
