_target_: pipeline.classify.Hellinger
