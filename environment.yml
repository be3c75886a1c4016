# conda env create -f environment.yml && conda activate deepflash-ij
name: deepflash-ij
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - openjdk>=17
  - pip
  - pip:
      # pyproject.toml is the one list of packages. conda-forge has no LiteRT, and no current TensorFlow for Windows.
      - .
