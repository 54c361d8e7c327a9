_target_: pipeline.datasets.Dataset
name: folder
