_target_: pipeline.features.PatchSift
