# NSCLC-Radiomics: chest CT with RTSTRUCT. Aerts et al., doi 10.7937/K9/TCIA.2015.PF0M9REI.
cohort:
  source: folder
  path: your-download
  lesion_segments: ["GTV-1"]  # The primary tumour. The other structures are the body, organs and points.
