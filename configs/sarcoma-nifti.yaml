# Soft-tissue sarcoma: CT, MR and PET as NIfTI, as prepared for the Image Biomarker Standardisation
# Initiative. Vallières et al., doi 10.7937/K9/TCIA.2015.7GO2GSKS.
cohort:
  source: files
  path: your-download
  images: "**/{patient}/{modality}_image.nii.gz"
  masks: "**/{patient}/{modality}_mask.nii.gz"
