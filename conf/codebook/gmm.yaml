_target_: pipeline.codebooks.GaussianMixture
size: ${words:256}
