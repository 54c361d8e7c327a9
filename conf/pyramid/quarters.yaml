_target_: pipeline.encoders.Pyramid
grids: [[1, 1], [2, 2]]
