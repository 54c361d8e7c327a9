_target_: pipeline.encoders.SparseCoding
