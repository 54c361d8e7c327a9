_target_: pipeline.features.MultiscaleSift
step: ${step:2}
zoom: ${if_dataset:caltech101,0.71,1}  # its finest detail tells least
