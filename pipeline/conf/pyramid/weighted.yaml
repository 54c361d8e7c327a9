# strips or, for Caltech-101's centred objects, quadtree; with the finer grids weighed down.
_target_: pipeline.encoders.Pyramid
grids: ${by_dataset:[[1,1],[3,1],[2,2]],{caltech101:[[1,1],[2,2],[4,4]]}}
weights: [1, 0.7, 0.6]
