_target_: pipeline.codebooks.SparseDictionary
size: ${words:1024}
batch: ${sample:20000}
