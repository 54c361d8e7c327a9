codebook:
  size: ${words:64}
