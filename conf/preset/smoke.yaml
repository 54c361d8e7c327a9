# A few hundred images: enough to show that everything works.
name: smoke
words: 0.0625
sample: 0.03
step: 2
splits: 1
subset: true
train_per_class: 15
