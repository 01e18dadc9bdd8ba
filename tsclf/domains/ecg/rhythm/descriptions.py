"""Descriptions of the series and statistics of a strip. The statistics are its side columns."""

from tsclf.domains.ecg.calibration import STANDARD_LEADS
from tsclf.domains.ecg.rhythm.features import RHYTHM_CHANNELS, list_beat_channels
from tsclf.domains.ecg.rhythm.measurement_descriptions import MEASUREMENTS

_MAX_LEADS = 64


def _describe_quantiles(name: str, subject: str, *percents: int) -> dict[str, str]:
    words = {0: "The minimum", 50: "The median", 100: "The maximum"}
    return {
        f"{name}_q{percent}": f"{words.get(percent, f'The {percent}th percentile')} of {subject}"
        for percent in percents
    }


_INTERVAL_STATISTICS = {
    "share": "The fraction of the intervals that count",
    "mean": "The mean interval in seconds",
    "fastest": "The shortest mean of five intervals in a row",
    "slowest": "The longest mean of five intervals in a row",
    "spread": "How far the intervals lie from their median",
    "skew": "Whether unusual intervals are mostly long (positive) or short",
    "change_rms": "How much an interval differs from the one before",
    "change_over_spread": "How abruptly, rather than gradually, the intervals change",
    "largest_change": "The largest change of interval, over the median change",
    "irregularity": "How far an interval lies from the closest of the three before it",
    "entropy": "How unpredictable the intervals are",
    "persistence": "Whether the intervals keep changing in one direction (positive) or alternate",
    "change_lag2": "The change over two beats, over that over one, which is low in bigeminy",
    "change_lag3": "The change over three beats, over that over one, which is low in trigeminy",
    **{
        f"changes_over_{percent}": f"The fraction of intervals that change by over {percent}%"
        for percent in (3, 8, 20)
    },
    **_describe_quantiles("seconds", "the intervals in seconds", 10, 50, 90),
    **_describe_quantiles(
        "relative", "the log of an interval over the median", 0, 10, 25, 75, 90, 100
    ),
    **_describe_quantiles(
        "change", "the size of the change from interval to interval", 25, 50, 75, 90, 100
    ),
    **_describe_quantiles("step", "the lengthening from interval to interval", 0, 100),
    **_describe_quantiles("two_changes", "the size of two changes of interval in a row", 20, 50),
}
_INTERVAL_SETS = {
    "rr": "among all beats",
    "nn": "among clean beats of the dominant shape",
    "cleaned": "without beats that look like noise",
}

_BEAT_STATISTICS = {
    "first": "The score of {}",
    "second": "The second highest score, after that of {}",
    "early": "How early {} comes",
    "earlier": "How early the beat before {} comes",
    "late": "How long the pause after {} is",
    "likeness": "How much {} resembles the typical beat",
    "size": "The size of {}, over the typical beat's",
    "sharpness": "How sharp {} is, over the median sharpness",
    "noise": "The noise around {}",
    "extra_noise": "The noise around {}, over the median noise",
    "neighbours": "How much the two beats beside {} resemble the typical beat",
    "kin": "How much {} resembles the beat that is most like it",
    "p_change": "How unusual the P wave of {} is",
    "t_change": "How unusual the T wave of {} is",
}
_BEATS = {
    "atrial": "the clearest early beat of the dominant shape",
    "ventricular": "the clearest early beat of another shape",
    "odd": "the most abnormal beat",
}

_P_WAVES = {"p": "P wave", "p_near": "P wave in the last 200 ms before the beat"}

STATISTICS = {
    **{
        f"{view}_{name}": f"{description}, {interval_set}"
        for view, interval_set in _INTERVAL_SETS.items()
        for name, description in _INTERVAL_STATISTICS.items()
    },
    **_describe_quantiles(
        "nearest_pair", "the gap from a pair of intervals to its best match", 25, 50, 75
    ),
    "nearest_pair_over_spread": "How seldom a pair of intervals recurs, given their spread",
    "calmest_run": "The lowest mean change of interval over five beats",
    "wildest_run": "The highest mean change of interval over five beats",
    **{
        f"{kind}_{name}": description.format(beat)
        for kind, beat in _BEATS.items()
        for name, description in _BEAT_STATISTICS.items()
    },
    "premature_share": "The fraction of beats that come early and are followed by a pause",
    "premature_alike_share": "The fraction of premature beats of the dominant shape",
    "premature_unlike_share": "The fraction of premature beats of another shape",
    "premature_quiet_share": "The fraction of premature beats in clean signal",
    "intruding_share": "The fraction of abnormal beats that only split an interval, as noise does",
    "second_shape_share": "The fraction of abnormal beats that resemble each other",
    **_describe_quantiles(
        "prematurity", "how early a beat of the dominant shape comes", 0, 95, 100
    ),
    **_describe_quantiles(
        "dip", "how much shorter an interval is than both its neighbours", 0, 90, 100
    ),
    "dip_over_usual": "The deepest dip of an interval, over the median change",
    "pause": "How much longer the longest interval is than those near it",
    "pause_before": "How early the beat before the longest interval comes",
    "pause_content": "The strength of anything like a beat inside the longest interval",
    "pause_noise": "The noise around the longest interval",
    **{
        f"qrs_{name}_{percent}": f"The {name} of the QRS complex in ms, at {percent}% of its slope"
        for percent in (8, 15, 30, 50)
        for name in ("start", "width")
    },
    "qrs_core": "The milliseconds that hold the middle half of the QRS complex's slopes",
    "qrs_extent": "The milliseconds that hold nearly all of the QRS complex's slopes",
    "qrs_slowness": "The size of the QRS complex over its slope",
    "qrs_area": "The area of the QRS complex over its height",
    "qrs_upright": "The fraction of the QRS complex's height that lies above the baseline",
    "qrs_span": "The height of the typical QRS complex, over the signal's median range",
    "st_level": "The height of the ST segment above the baseline",
    "pr_interval": "The milliseconds from the peak of the P wave to the QRS complex",
    "p_height": "The height of the P wave, over that of the QRS complex",
    "p_width": "The width of the P wave in ms, at half its height",
    "qt_interval": "The milliseconds from the QRS complex to the peak of the T wave",
    "qt_corrected": "The time to the peak of the T wave, corrected for the heart rate",
    "t_height": "The height of the T wave, over that of the QRS complex",
    "t_width": "The width of the T wave in ms, at half its height",
    **{
        name: description
        for p, wave in _P_WAVES.items()
        for name, description in {
            **_describe_quantiles(f"{p}_likeness", f"how typical each {wave} is", 10, 50, 80),
            f"{p}_size": f"The size of the typical {wave}",
            f"{p}_contrast": f"How far the {wave} stands out from its variation",
            f"{p}_steadiness": f"How much each {wave} resembles the one before",
        }.items()
    },
    "p_halves_likeness": "How well two halves of the beats agree on the P wave",
    "p_halves_size": "The size of the P wave on which two halves of the beats agree",
    "p_clarity": "The steepest slope of the mean P wave, over the noise",
    "between_power": "The power of the residual between the beats",
    "between_atrial_share": "The fraction of that power at 3.5 to 10 Hz, where atria fibrillate",
    "between_peak_hz": "The strongest atrial frequency between the beats",
    "between_peak_share": "How much of the atrial power lies at its strongest frequency",
    "beats_a_second": "The count of beats per second",
    "alike_share": "The fraction of beats of the dominant shape",
    "quiet_share": "The fraction of beats in clean signal",
    "contrast": "How far the beats stand out from the rest of the signal",
    "size_spread": "How much the beats of the dominant shape vary in size",
    **_describe_quantiles("quiet_likeness", "how typical a QRS complex in clean signal is", 0, 10),
    **_describe_quantiles("whole_likeness", "how typical a whole beat is", 10, 50),
    **_describe_quantiles("t_likeness", "how typical a T wave is", 10, 50),
    **_describe_quantiles(
        "size", "the log of a beat's size over the typical beat's", 0, 10, 90, 100
    ),
    **_describe_quantiles("swing", "the signal's range in a second", 10, 90, 100),
    **_describe_quantiles("peakedness", "the kurtosis of a second of the signal", 10, 50),
}

_SERIES = [
    "The seconds from each beat to the next",
    "How much each QRS complex resembles the typical one",
    "The noise around each beat",
    "The spectrum of the residual between the beats, from 0.5 to 20 Hz",
    "The typical beat, from 400 ms before its QRS complex to 560 ms after",
    *(f"The typical beat in lead number {lead}" for lead in range(2, _MAX_LEADS + 1)),
    *(f"The typical beat in lead {lead}, in mV" for lead in STANDARD_LEADS),
]
_CHANNELS = [
    *RHYTHM_CHANNELS,
    *list_beat_channels([""] * _MAX_LEADS, is_calibrated=False),
    *list_beat_channels(STANDARD_LEADS, is_calibrated=True),
]

DESCRIPTIONS = STATISTICS | MEASUREMENTS | dict(zip(_CHANNELS, _SERIES, strict=True))
