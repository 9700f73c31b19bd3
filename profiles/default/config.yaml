# Snakemake reads this profile unasked. A killed run then resumes with the same command.
rerun-incomplete: true
