"""Training and prediction, for any task and any learners."""
