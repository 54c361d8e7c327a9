# @package _global_
mirror: false
