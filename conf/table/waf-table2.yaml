title: Table 2 of Li et al.
overrides: [dataset=scene15, time_encoding=true]
rows:
  vq_400: [experiment=vq, "codebook.size=${words:400}"]
  vq_1000: [experiment=vq, "codebook.size=${words:1000}"]
  llc_400: [experiment=llc, "codebook.size=${words:400}"]
  llc_1000: [experiment=llc, "codebook.size=${words:1000}"]
  scspm_400: [experiment=scspm, "codebook.size=${words:400}"]
variants:
  before: []
  after: [pruning=waf]
  random: [pruning=waf, pruning.control=random]
  fresh: [pruning=waf, pruning.control=fresh]
  published_size: [pruning=waf, "pruning.size=${words:<kept>}", dataset.splits=1]
kept: {vq_400: 301, vq_1000: 280, llc_400: 322, llc_1000: 344, scspm_400: 321}
