# Snakemake copies this file elsewhere, so it repeats the pins of requirements.txt. A test compares the two.
name: lesionprobe
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - highdicom==0.28.2
      - huggingface_hub==2.8.0
      - idc-index==0.13.4
      - Jinja2==3.1.6
      - jsonschema==4.26.0
      - markdown-it-py==4.4.0
      - matplotlib==3.11.2
      - nibabel==5.5.0
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydicom==3.0.2
      - Pygments==2.21.1
      - pyjpegls==1.5.1
      - pylibjpeg==2.1.0
      - pylibjpeg-libjpeg==2.4.0
      - pylibjpeg-openjpeg==2.6.0
      - PyYAML==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - simpleitk==2.6.0
      - snakemake==9.27.2
      - timm==1.0.32
      - torch==2.14.1
      - tqdm==4.70.2
      - zarr==3.1.6
