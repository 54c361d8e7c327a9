_target_: pipeline.encoders.Fisher
