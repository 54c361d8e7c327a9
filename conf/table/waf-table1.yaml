title: Table 1 of Li et al.
overrides: [dataset=caltech101, time_encoding=true]
rows:
  vq_1024: [experiment=vq, "codebook.size=${words:1024}"]
  vq_2048: [experiment=vq, "codebook.size=${words:2048}"]
  llc_1024: [experiment=llc, "codebook.size=${words:1024}"]
  llc_2048: [experiment=llc, "codebook.size=${words:2048}"]
  scspm_1024: [experiment=scspm, "codebook.size=${words:1024}"]
variants:
  before: []
  after: [pruning=waf]
  random: [pruning=waf, pruning.control=random]
  fresh: [pruning=waf, pruning.control=fresh]
  published_size: [pruning=waf, "pruning.size=${words:<kept>}", dataset.splits=1]
kept: {vq_1024: 539, vq_2048: 871, llc_1024: 588, llc_2048: 968, scspm_1024: 612}
