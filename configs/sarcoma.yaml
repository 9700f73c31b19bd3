# Soft-tissue sarcoma: CT, MR and PET with RTSTRUCT, as prepared for the Image Biomarker Standardisation
# Initiative. Vallières et al., doi 10.7937/K9/TCIA.2015.7GO2GSKS.
cohort:
  source: folder
  path: your-download
  lesion_segments: ["GTV_Mass*"]
