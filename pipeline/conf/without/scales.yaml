# @package _global_
features: {scales: 2}
