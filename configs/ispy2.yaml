# The forecast study on the 595 I-SPY2 patients who have all four visits.
studies: [forecast]
forecast:
  cohort: {source: idc}
  registration: {flatten: false, skip_lesion: false}
  block: null  # The last, as in the paper. The baseline, the correction and the audit default to its settings.
  encoder: dinov2-base
  # The paper's encoder needs a checkpoint that you fetch yourself:
  # encoder: 3dino
  # weights: 3dino_vit_weights.pth
