"""From a cohort's files to image stores, mask stores and the tables of series and slices."""
