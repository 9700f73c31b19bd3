"""DICOM images and DICOM-SEG masks."""
