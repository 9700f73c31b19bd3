# The forecast of docs/results/forecast.md on real visits: one axial MR slice a visit, with masks of the
# ventricles, which are no lesions. OASIS-2, Marcus et al., doi 10.1162/jocn.2009.21407, under OASIS's terms.
# The slices and masks are those of the repository ThalesMMS/brain-mri-pipelines-py.
cohort:
  modality: MR
  repair_orientation: true  # A mask's rows run along the first axis of its NIfTI.
studies: [forecast]
forecast:
  cohort:
    source: sheet
    path: your-download/oasis_longitudinal_demographic.csv
    columns:
      patient: Subject ID
      day: MR Delay
      image: "axl/{MRI ID}_axl.nii.gz"
      mask: "output/{MRI ID}_axl_segmented.png"
  visits: ["1", "2", "3"]
  folds: 5
  shares: {test: 0}  # Fifty-five people are too few to hold any back, and no setting was chosen on them.
  crop: {spacing_mm: 1.25, crop_voxels: 112, coverage_voxels: 188}
