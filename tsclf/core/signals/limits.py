"""The maximum length and channel count of a series."""

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals.batch import Signals

MAX_LENGTH = 1_000_000
MAX_CHANNELS = 1_024


def validate_channel_count(count: int, owner: str = "The input") -> None:
    if count > MAX_CHANNELS:
        raise InputError(
            f"{owner} has {count:,} channels, and the limit is {MAX_CHANNELS:,}. "
            "Check the layout, or keep fewer channels."
        )


def validate_limits(signals: Signals, owner: str = "The input") -> None:
    validate_channel_count(len(signals.channels), owner)
    for channel in signals.channels.values():
        lengths = channel.lengths
        if len(lengths) and lengths.max() > MAX_LENGTH:
            raise InputError(
                f"{owner} has a series of {lengths.max():,} samples "
                f"(id {signals.ids[lengths.argmax()]}), and the limit is {MAX_LENGTH:,}. "
                f"Cut it into windows with {format_option('window')}."
            )
