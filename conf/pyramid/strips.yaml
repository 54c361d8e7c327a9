_target_: pipeline.encoders.Pyramid
grids: [[1, 1], [3, 1], [2, 2]]
