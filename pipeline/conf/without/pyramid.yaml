# @package _global_
pyramid: {grids: [[1, 1]], weights: null}
