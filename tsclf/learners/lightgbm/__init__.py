"""The LightGBM learner and its predictor."""
