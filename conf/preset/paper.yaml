# words, sample and step multiply an experiment's codebook size, sample size and PHOW step.
name: paper
words: 1
sample: 1
step: 1
splits: 5
subset: false
