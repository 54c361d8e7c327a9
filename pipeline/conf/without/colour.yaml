# @package _global_
colour: null
