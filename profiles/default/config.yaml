# Snakemake reads this profile unasked.
rerun-incomplete: true  # A killed run resumes with the same command.
keep-going: true  # A failed download does not stop the others.
