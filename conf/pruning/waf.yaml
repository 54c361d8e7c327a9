_target_: pipeline.codebooks.WafPruning
