_target_: pipeline.classify.Linear
