from typing import List, Tuple


def merge_intervals(intervals: List[Tuple[int, int]]) -> List[Tuple[int, int]]:
    """Given a list of closed intervals, merge those that overlap or touch,
    and return the result sorted by start.
    >>> merge_intervals([(1, 3), (2, 6), (8, 10)])
    [(1, 6), (8, 10)]
    >>> merge_intervals([])
    []
    """
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def check(candidate):
    assert candidate([]) == []
    assert candidate([(1, 3), (2, 6), (8, 10)]) == [(1, 6), (8, 10)]
    assert candidate([(5, 7), (1, 2), (2, 5)]) == [(1, 7)]
    assert candidate([(1, 10), (2, 3), (4, 5)]) == [(1, 10)]
    assert candidate([(-4, -2), (0, 0), (3, 9)]) == [(-4, -2), (0, 0), (3, 9)]


check(merge_intervals)
