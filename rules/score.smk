# From tokens to patch scores. No rule here has a mask among its inputs.


rule draw_bank:
    """Name the patches of one seed's bank."""
    input:
        slices=sample("{split}-{seed}.bank"),
        plain=embeddings(NO_BACKBONE, blind=True),
        code=code("draw_bank"),
    output:
        directory(BANKS / "{split}-{seed}.zarr"),
    log:
        LOGS / "draw_bank/{split}-{seed}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(slices=100),
    params:
        grid=GRID,
        size=DEPTH["bank_tokens"],
    script:
        "../workflow_scripts/draw_bank.py"


rule score_blocks:
    """Score one seed's slices at every block of a backbone, with the built-in scorers."""
    input:
        slices=sample("{split}-{seed}.{purpose}"),
        bank=BANKS / "{split}-{seed}.zarr",
        tokens=embeddings("{backbone}"),
        plain=embeddings(NO_BACKBONE),
        implanted=implanted_tokens,
        known=selector_scores,
        code=code("score_blocks"),
    output:
        directory(SCORES / "{backbone}/{split}-{seed}.{purpose}.zarr"),
    log:
        LOGS / "score_blocks/{backbone}/{split}-{seed}.{purpose}.log",
    priority: WIDE
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(2000, bank=3000, most=3500, per_patch=600),
        gpu=GPU,
    params:
        scorers=sorted(SCORERS.keys() - OWN_SCORERS.keys()),
        sweep=scores_sweep,
        settings=pick("depth", "k", "rank", "scorer_folds"),
        search=SEARCH,
    script:
        "../workflow_scripts/score_blocks.py"


# Each of the user's scorers has its own jobs, so that an edit to one redoes no other.
use rule score_blocks as score_own with:
    output:
        directory(SCORES / "{backbone}/{split}-{seed}.{purpose}.{scorer}.zarr"),
    log:
        LOGS / "score_own/{backbone}/{split}-{seed}.{purpose}.{scorer}.log",
    wildcard_constraints:
        scorer=r"\w+",
    resources:
        mem_mb=memory(2000, bank=6000, per_patch=600),
        gpu=GPU,
    params:
        scorers=lambda wildcards: [OWN_SCORERS[wildcards.scorer]],
        user_code=lambda wildcards: SCORER_CODE[wildcards.scorer],
        settings={**pick("depth", "k", "rank", "scorer_folds"), "attention": False},


rule score_controls:
    """Score one seed's slices without a model."""
    input:
        slices=sample("{split}-{seed}.{purpose}"),
        bank=BANKS / "{split}-{seed}.zarr",
        plain=embeddings(NO_BACKBONE),
        code=code("score_controls"),
    output:
        directory(SCORES / "none/{split}-{seed}.{purpose}.zarr"),
    log:
        LOGS / "score_controls/{split}-{seed}.{purpose}.log",
    priority: WIDE
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(2000, bank=3000, most=3500, per_patch=400),
        gpu=GPU,
    params:
        settings=pick("depth", "k"),
        search=SEARCH,
    script:
        "../workflow_scripts/score_controls.py"


rule tabulate_search:
    """How far approximate search was from exact, on a sample of each search's queries."""
    input:
        unpack(searched_scores),
        code=code("tabulate_search"),
    output:
        PARTS / "{source}/{split}/search_error.tsv",
    log:
        LOGS / "tabulate_search/{source}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(all=1),
    params:
        seeds=SEEDS,
    script:
        "../workflow_scripts/tabulate_search.py"


rule fit_implants:
    """Embed slices of the bank's patients with synthetic lesions, and fit a linear probe for each block."""
    input:
        **INGESTED,
        slices=sample("{split}.implant"),
        sweep=sample("{split}.sweep"),
        weights=WEIGHTS / "{backbone}.safetensors",
        code=code("fit_implants"),
    output:
        probes=directory(IMPLANTS / "{backbone}/{split}.zarr"),
        tokens=token_store(IMPLANTED),
    log:
        LOGS / "fit_implants/{backbone}/{split}.log",
    priority: embedding_priority
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(1500, weights=4, per_patch=25000),
        gpu=GPU,
    params:
        **ENCODING,
        anatomy=anatomy_name,
    script:
        "../workflow_scripts/fit_implants.py"


rule score_implants:
    """Score every seed's slices with those probes."""
    input:
        slices=seed_samples("evaluation"),
        probes=IMPLANTS / "{backbone}/{split}.zarr",
        tokens=embeddings("{backbone}"),
        code=code("score_implants"),
    output:
        [directory(path) for path in seed_scores("{backbone}", "implant")],
    log:
        LOGS / "score_implants/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(2000, tokens=0.002),
    script:
        "../workflow_scripts/score_implants.py"


rule choose_blocks:
    """Every selector's statistic and choice, from pool slices alone."""
    input:
        slices=seed_samples("selector"),
        scores=scorer_scores("selector"),
        plain=embeddings(NO_BACKBONE, blind=True),
        implanted=IMPLANTED,
        tokens=embeddings("{backbone}", blind=True),
        implants=IMPLANTS / "{backbone}/{split}.zarr",
        code=code("choose_blocks"),
    output:
        PARTS / "{backbone}/{split}/selector_values.tsv",
    log:
        LOGS / "choose_blocks/{backbone}/{split}.log",
    conda:
        ENV
    resources:
        mem_mb=memory(scores=60),
    params:
        seeds=SEEDS,
        scorers=list(SCORERS),
        anatomy=anatomy_name,
        anatomy_code=ANATOMY_CODE,
    script:
        "../workflow_scripts/choose_blocks.py"


rule score_variants:
    """The exploratory variants of Gate 1, under the first seed, at the last and the label-free block."""
    input:
        slices=sample(f"{{split}}-{SEEDS[0]}.evaluation"),
        bank=BANKS / f"{{split}}-{SEEDS[0]}.zarr",
        tokens=embeddings("{backbone}"),
        plain=embeddings(NO_BACKBONE),
        choices=PARTS / "{backbone}/{split}/selector_values.tsv",
        code=code("score_variants"),
    output:
        directory(SCORES / "{backbone}/{split}.variants.zarr"),
    log:
        LOGS / "score_variants/{backbone}/{split}.log",
    priority: WIDE
    conda:
        ENV
    threads: threads_by_slices
    resources:
        mem_mb=memory(2000, bank=3000, most=3500, per_patch=1500),
        gpu=GPU,
    params:
        seed=SEEDS[0],
        settings=pick("depth", "k", "rank", "scorer_folds"),
        search=SEARCH,
    script:
        "../workflow_scripts/score_variants.py"
