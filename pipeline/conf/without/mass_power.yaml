# @package _global_
encoder: {mass_power: 0}
