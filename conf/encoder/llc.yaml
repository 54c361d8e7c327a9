_target_: pipeline.encoders.Llc
