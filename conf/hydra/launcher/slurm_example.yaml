# bovw run -m hydra/launcher=slurm_example hydra.launcher.partition=NAME ...
# BOVW_DATA, BOVW_CACHE and the output folder must be on storage that all nodes share.
defaults:
  - submitit_slurm

cpus_per_task: 8
mem_gb: 16
timeout_min: 240
array_parallelism: 16
