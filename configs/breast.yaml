cohort:  # BrEaST: breast ultrasound of 256 patients. Pawłowska et al., doi 10.1038/s41597-024-02984-z.
  source: files
  path: your-download
  images: "**/case{patient}.png"
  masks: "**/case{patient}_*.png"  # `tumor`, and `other1` and so on for further lesions
  modality: US
  missing_mask: negative  # The four cases without a mask are normal.
  attributes: {path: BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx, match: Image_filename}
