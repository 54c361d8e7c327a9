_target_: pipeline.features.Network
