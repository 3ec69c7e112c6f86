# The libraries come from pip, at the versions in requirements.txt: conda-forge has no Snakemake, and
# other builds of the numerical ones could change a result's last digits. This file names no other,
# because Snakemake builds from a copy of it. For biasbound itself, see docs/cluster.md.
name: biasbound
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - charset-normalizer==3.5.3
      - dvc==3.67.1
      - filelock==4.7.0
      - Jinja2==3.1.6
      - liac-arff==2.5.0
      - markdown-it-py==4.4.0
      - matplotlib==3.11.2
      - mlxtend==0.25.0
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pillow==13.0.0
      - pooch==1.9.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - requests==2.34.2
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - threadpoolctl==3.8.0
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
      - typer==0.29.5
      - xlrd==2.0.2
