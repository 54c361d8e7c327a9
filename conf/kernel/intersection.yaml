_target_: pipeline.classify.Intersection
