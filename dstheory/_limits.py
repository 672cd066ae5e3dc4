"""The sizes past which a job is refused, before it takes the machine's memory."""

DENSE_LABELS = 26  # 512 MiB for one vector
FOCAL_WORDS = 2**24  # 64-bit words in the focal sets of one result
PAIRS = 2**27  # pairs of focal sets in one combination
CELLS = 2**28  # masses in one batch that an operation makes: 2 GiB

FEWER_SETS = "give the sources fewer focal sets (move the smallest masses to Ω), or merge labels into a smaller frame"


def check_dense(labels: int) -> None:
    if labels > DENSE_LABELS:
        raise ValueError(
            f"a dense vector on {labels} labels has 2**{labels} entries, and the limit is {DENSE_LABELS} labels; "
            "work with the focal sets instead: items(), belief(subset), plausibility(subset), commonality(subset)"
        )


def check_pairs(pairs: int) -> None:
    if pairs > PAIRS:
        raise ValueError(
            f"this combination has {pairs:,} pairs of focal sets, and the limit is {PAIRS:,}; {FEWER_SETS}"
        )


def check_cells(rows: int, columns: int, given: int) -> None:
    """A result that adds at most ∅ and Ω to the `given` columns of an input is no explosion, whatever its size."""
    if rows * columns > CELLS and columns > given + 2:
        raise ValueError(
            f"the result would hold {rows:,} rows of {columns:,} masses, and the limit is {CELLS:,} masses in all; "
            "work on slices of rows, such as batch[:1000]"
        )
