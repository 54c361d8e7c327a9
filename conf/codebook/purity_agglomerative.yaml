_target_: pipeline.codebooks.PurityAgglomerative
size: ${words:4000}
