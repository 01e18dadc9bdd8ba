"""The constraints and the objective of threshold tuning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tsclf.tasks.categorical.rule import DecisionRule, Target

Objective = Literal["macro_f1", "f_beta", "balanced_accuracy"]


@dataclass(frozen=True)
class Goal:
    targets: tuple[Target, ...] = ()
    confidence: float = 0.9
    """The confidence that all targets hold jointly."""
    maximize: Objective | None = None
    beta: float = 1.0
    base_rule: DecisionRule = DecisionRule()  # noqa: RUF009 (a rule is immutable)
    """Holds the thresholds or costs that the user set."""
    other_target_count: int = 0
    """The number of targets of other goals that must hold jointly with these."""
    scored_class: int | None = None
    """The only class whose F-score `maximize` counts. By default all classes count."""

    @property
    def target_count(self) -> int:
        return len(self.targets) + self.other_target_count

    @property
    def confidence_per_target(self) -> float:
        """The confidence after a Bonferroni correction for the number of targets."""
        return 1 - (1 - self.confidence) / max(self.target_count, 1)

    def describe(self, classes: Sequence[str]) -> str:
        clauses = [f"{t.describe(classes)} at least {t.value:g}" for t in self.targets]
        if clauses:
            clauses[-1] += f", at {100 * self.confidence:g}% confidence"
        clauses += [f"threshold {t} for class {classes[c]}" for c, t in self.base_rule.thresholds]
        if self.base_rule.costs:
            clauses.append("the minimum expected cost")
        if self.maximize == "balanced_accuracy":
            clauses.append("the maximum balanced accuracy")
        elif self.maximize:
            clauses.append(f"the maximum macro-F{self.beta:g}")
        return "; ".join(clauses)
