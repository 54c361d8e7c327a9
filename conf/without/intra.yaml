# The usual signed square root of the whole vector takes its place.
encoder: {intra: false}
kernel: {_target_: pipeline.classify.Hellinger}
