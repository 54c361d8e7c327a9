# All the images, with a coarser grid and smaller codebooks.
name: quick
words: 0.125
sample: 0.1
step: 3
splits: 1
subset: false
