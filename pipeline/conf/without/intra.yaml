# @package _global_
# The usual signed square root of the whole vector takes its place.
encoder: {intra: false, mass_power: 0}
kernel: {_target_: pipeline.classify.Hellinger}
