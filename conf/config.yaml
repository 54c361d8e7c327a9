# A stage's file names its class. The class holds the defaults, and `bovw run --show` prints them.
# Each group writes its own key alone, and an experiment is an overlay on all of them.
# ${words:N}, ${sample:N} and ${step:N} are N as the preset scales it.
defaults:
  - _self_
  - dataset: voc2007
  - features: phow
  - colour: none
  - projection: none
  - codebook: kmeans
  - pruning: none
  - search: exact
  - encoder: hard
  - pyramid: strips
  - kernel: chi2_map
  - engine: local
  - preset: paper
  - experiment: km_hard
  - without: null
  - sweep: null

name: ???
image:
  _target_: pipeline.images.Reader
  rows: 480
sample:
  _target_: pipeline.codebooks.Sampling
  size: ${sample:1000000}
svm:
  _target_: pipeline.classify.Svm
  C: [0.5, 1, 1.6, 2.8, 4.8, 7.8, 16]
mirror: false
colour_weight: 0.5
colour_dimensions: null
channels: {}

seed: 0
evaluate: test
ap: 11-point
output: null
save_model: false
time_encoding: false
workers: null
disk_gb: 21

# For launchers: stay in the user's folder, and keep standard output for results.
hydra:
  job: {chdir: false}
  hydra_logging: {handlers: {console: {stream: ext://sys.stderr}}}
  job_logging: {handlers: {console: {stream: ext://sys.stderr}}}
