# What the rules of explorer.smk read.

explored_sources = of_studies(depth=SOURCES)
EXPLORED_TABLES = {
    "depth": ["depth", "curves", "patients"],
    "detect": ["candidates", "candidate_series", "measurements"],
}


def first_scores(source):
    """All stores of a source's scores under the first split and seed."""
    kinds = ["evaluation", "supervised"]
    if source != NO_BACKBONE:
        kinds += [*(f"evaluation.{name}" for name in OWN_SCORERS), "implant"]
    return [seed_scores(source, kind)[0].format(split=DEPTH["splits"][0]) for kind in kinds]


def explored_scores(wildcards):
    """By number, since a backbone's name need not be one that Snakemake allows for an input."""
    if not {"depth", "detect"} & set(reported_studies()):
        raise ValueError("The explorer shows the studies depth and detect. Add one of them to `studies`.")
    return {
        f"scores{number}": first_scores(source) for number, source in enumerate(explored_sources(wildcards))
    }


def explored_results(wildcards):
    maps = {"maps": batches(maps=PREDICTIONS)["maps"](wildcards)} if "detect" in reported_studies() else {}
    return maps | {"tables": tables("series", *of_studies(**EXPLORED_TABLES)(wildcards))}
