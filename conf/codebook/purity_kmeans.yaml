_target_: pipeline.codebooks.PurityKMeans
size: ${words:4000}
