"""Task-neutral statistics: rates, confidence intervals and paired comparisons."""
