_target_: pipeline.codebooks.KMeans
size: ${words:4000}
