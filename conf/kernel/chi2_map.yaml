_target_: pipeline.classify.Chi2Map
