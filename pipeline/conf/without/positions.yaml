# @package _global_
projection: {positions: 0}
