# strips, with the finer grids weighed down.
_target_: pipeline.encoders.Pyramid
grids: [[1, 1], [3, 1], [2, 2]]
weights: [1, 0.7, 0.6]
