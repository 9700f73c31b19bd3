# The localization papers at their own size, on all of LIDC-IDRI.
cohort:
  source: idc
  idc: {collection: lidc_idri, masks: dicom_lidc_idri_nodules}
  missing_mask: negative  # A scan without a SEG has no nodule of 3 mm or more.
  repair_orientation: true  # The SEGs of 12 patients have lost their orientation.
  exclude:
    LIDC-IDRI-0123: &wrong-slice SEG frames lie on other slices than the radiologists outlined
    LIDC-IDRI-0267: *wrong-slice
    LIDC-IDRI-0672: *wrong-slice
backbones: [meddinov3, dinov2-base, vit-base, mae-base]
seeds: [0, 1, 2]
depth:
  splits: [holdout]
  holdout_share: 0.2
  pool_slices: 16000  # Four fifths of them feed the bank: 2.5 million tokens to draw from.
  bank_tokens: 2100000
  search: approximate
  lesion_slices: 2338
  selector_slices: 512
  probe_slices: 512
  implant_slices: 512
