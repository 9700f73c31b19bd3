# A lesionprobe config holds only what differs from the defaults.
# The project's docs/configuration.md lists every key.

cohort:
  # phantom: synthetic scans, made on the spot. folder: DICOM and DICOM-SEG files.
  # sheet: a CSV or TSV that lists NIfTI, NRRD or PNG files. idc: a collection of the public archive.
  source: phantom
  # path: my-study            # a folder or a sheet, relative to the working directory
  # missing_mask: unlabelled  # or negative, if a scan without a mask is known to be free of lesions

# depth: where lesions live in each backbone. detect: nodule candidates without annotation.
# forecast: Cancer JEPA and its audit, on the separate cohort under `forecast`.
studies: [depth]

# Also dinov2-base, vit-base, mae-base, vit-base-untrained, meddinov3, or an entry of your own.
backbones: [dinov2-small]

# Each seed draws its own bank and its own lesion-free slices.
seeds: [0]
