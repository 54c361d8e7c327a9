# @package _global_
defaults:
  - km_hard
  - override /encoder: soft
name: km_soft
