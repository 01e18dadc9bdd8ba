"""The learner protocol, its registry, and the learners."""
