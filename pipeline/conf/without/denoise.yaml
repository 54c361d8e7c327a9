# @package _global_
svm: {denoise: 0}
