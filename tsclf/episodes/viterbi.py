"""Viterbi decoding with a minimum length for each run of one class."""

import numpy as np

from tsclf.core.jit import kernel
from tsclf.core.signals import Floats, Indices


@kernel
def decode_viterbi(
    evidence: Floats, log_transitions: Floats, log_priors: Floats, latest_starts: Indices
) -> Indices:
    """Return the most likely class for each row of log likelihoods in `evidence`.

    `log_priors` holds the log probabilities of the first class. A run that ends at row `t` must
    start at or before row `latest_starts[t]`. `latest_starts` is non-decreasing, and its last item
    is not negative.
    """
    row_count, class_count = evidence.shape
    # A run from row s to row t scores total[t + 1] - total[s], minus one self-transition.
    total = np.zeros((row_count + 1, class_count))
    entry_scores = np.empty((row_count, class_count))
    previous_class = np.zeros((row_count, class_count), np.int64)
    run_starts = np.zeros((row_count, class_count), np.int64)
    exit_scores, best_entry = np.full(class_count, -np.inf), np.full(class_count, -np.inf)
    best_row, next_start = np.zeros(class_count, np.int64), 0
    for t in range(row_count):
        for k in range(class_count):
            total[t + 1, k] = total[t, k] + evidence[t, k] + log_transitions[k, k]
            entry_scores[t, k] = log_priors[k] if t == 0 else -np.inf
            for j in range(class_count):
                if j != k and exit_scores[j] + log_transitions[j, k] > entry_scores[t, k]:
                    entry_scores[t, k], previous_class[t, k] = (
                        exit_scores[j] + log_transitions[j, k],
                        j,
                    )
        while next_start <= latest_starts[t]:
            for k in range(class_count):
                if entry_scores[next_start, k] - total[next_start, k] > best_entry[k]:
                    best_entry[k], best_row[k] = (
                        entry_scores[next_start, k] - total[next_start, k],
                        next_start,
                    )
            next_start += 1
        for k in range(class_count):
            exit_scores[k] = best_entry[k] + total[t + 1, k] - log_transitions[k, k]
            run_starts[t, k] = best_row[k]

    path = np.empty(row_count, np.int64)
    t, k = row_count - 1, int(np.argmax(exit_scores))
    while t >= 0:
        first = run_starts[t, k]
        for row in range(first, t + 1):
            path[row] = k
        t, k = first - 1, previous_class[first, k]
    return path
