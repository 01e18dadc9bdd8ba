"""Converts window predictions to episodes: intervals of a recording with one class."""

from tsclf.episodes.finder import UNUSABLE, EpisodeFinder, Episodes
from tsclf.episodes.scores import score_episodes
from tsclf.episodes.spans import EpisodeSpans
from tsclf.episodes.transitions import Transitions

__all__ = ["UNUSABLE", "EpisodeFinder", "EpisodeSpans", "Episodes", "Transitions", "score_episodes"]
