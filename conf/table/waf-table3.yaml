title: Table 3 of Li et al.
overrides: [dataset=voc2007, experiment=llc, time_encoding=true]
rows:
  before: []
  after: [pruning=waf]
  random: [pruning=waf, pruning.control=random]
  fresh: [pruning=waf, pruning.control=fresh]
  published_size: [pruning=waf, "pruning.size=${words:497}"]
