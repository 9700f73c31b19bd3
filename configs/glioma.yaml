cohort:  # TCGA-LGG: brain MRI of lower-grade glioma. Buda et al., doi 10.1016/j.compbiomed.2019.05.002.
  source: files
  path: your-download
  images: "**/{patient}/{patient}_{slice}.tif"
  masks: "**/{patient}/{patient}_{slice}_mask.tif"
  channel: green  # The channels are three sequences, and the masks were drawn on this one, FLAIR.
  modality: MR
  anatomy: brain
  attributes: {path: data.csv, match: Patient}
