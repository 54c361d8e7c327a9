_target_: pipeline.features.Keypoints
