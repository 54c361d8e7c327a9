# conda env create -f environment.yml && conda activate bovw && bovw demo
name: bovw
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - make
  - pip:
      - --constraint requirements.lock
      - --editable .[dev]
