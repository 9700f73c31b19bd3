# The forecast study on the 595 I-SPY2 patients who have all four visits.
studies: [forecast]
forecast:
  cohort: {source: idc}
  encoder: dinov2-base
  # The paper's encoder needs a checkpoint that you fetch yourself:
  # encoder: 3dino
  # weights: 3dino_vit_weights.pth
