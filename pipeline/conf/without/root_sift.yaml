# @package _global_
projection: {root: false}
