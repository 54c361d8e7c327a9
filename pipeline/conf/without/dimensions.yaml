# @package _global_
projection: {dimensions: 62}
