_target_: pipeline.classify.ExponentialChi2
