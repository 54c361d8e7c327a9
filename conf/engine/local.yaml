_target_: pipeline.run.engines.Local
