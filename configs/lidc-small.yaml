# Twenty LIDC-IDRI patients with nodules and four without, from the public archive, for a first real run.
cohort:
  source: idc
  idc: {collection: lidc_idri, masks: dicom_lidc_idri_nodules, patients: 20, healthy: 4}
  missing_mask: negative  # A scan without a SEG has no nodule of 3 mm or more.
  repair_orientation: true  # The SEGs of 12 patients have lost their orientation.
  exclude:
    LIDC-IDRI-0123: &wrong-slice SEG frames lie on other slices than the radiologists outlined
    LIDC-IDRI-0267: *wrong-slice
    LIDC-IDRI-0672: *wrong-slice
backbones: [dinov2-base]
seeds: [0, 1, 2]
