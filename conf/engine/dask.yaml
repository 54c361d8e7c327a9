_target_: pipeline.run.engines.Dask
