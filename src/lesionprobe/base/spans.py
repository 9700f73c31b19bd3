"""Cut a run of rows into batches."""


def spans(total: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `range(total)`."""
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def even_spans(total: int, most: int, workers: int = 1) -> list[slice]:
    """As `spans`, but of equal length and as many for each worker, so that all finish together."""
    rounds = -(-total // (workers * max(most, 1)))
    return spans(total, -(-total // (workers * rounds)))
