# @package _global_
name: km_hard
pyramid:
  norm: l1
