"""Descriptions of the measurements of calibrated leads, which are side columns."""

from tsclf.domains.ecg.calibration import STANDARD_LEADS
from tsclf.domains.ecg.rhythm.criteria import GROUP_MEASUREMENTS, LEAD_GROUPS
from tsclf.domains.ecg.rhythm.measurements import LEVEL_OFFSETS, SAMPLE_MS, ST_T_POINT_COUNT

_LEAD_MEASUREMENTS = {
    "qrs_high": "The maximum of the QRS complex in mV",
    "qrs_low": "The minimum of the QRS complex in mV",
    "qrs_range": "The peak-to-peak amplitude of the QRS complex in mV",
    "qrs_balance": "The fraction of the QRS amplitude that lies above the baseline",
    "qrs_high_time": "The ms from the QRS onset to its maximum",
    "qrs_low_time": "The ms from the QRS onset to its minimum",
    "qrs_net_area": "The signed area of the QRS complex in mV ms",
    "qrs_total_area": "The absolute area of the QRS complex in mV ms",
    "qrs_rise": "The steepest rise of the QRS complex in mV/ms",
    "qrs_fall": "The steepest fall of the QRS complex in mV/ms",
    "qrs_path": "The total variation of the QRS complex, over its amplitude",
    "qrs_notching": "The curvature of the QRS complex, over its total variation",
    "q_depth": "The depth of the Q wave in mV",
    "q_duration": "The duration of the Q wave in ms",
    "q_area": "The area of the Q wave in mV ms",
    "q_ratio": "The depth of the Q wave, over the sum of Q and R",
    "r_onset": "The ms from the QRS onset to the first positive wave",
    "r_duration": "The ms for which the QRS complex is positive",
    "r_initial": "The height in mV of the R wave before the QRS minimum",
    "r_terminal": "The height in mV of the R wave after the QRS minimum",
    "s_depth": "The depth of the S wave in mV",
    "s_duration": "The duration of the S wave in ms",
    **{
        f"{part}_{SAMPLE_MS * count}": f"The level in mV, {SAMPLE_MS * count} ms {reference}"
        for part, reference in (("early", "after the QRS onset"), ("late", "before the J point"))
        for count in LEVEL_OFFSETS[part]
    },
    **{
        f"st_t_{number}": f"The level in mV at point {number} of {ST_T_POINT_COUNT} from the J "
        "point to the end of the T wave"
        for number in range(1, ST_T_POINT_COUNT + 1)
    },
    "st_slope": "The rise of the ST segment in mV",
    "t_high": "The maximum of the T wave in mV",
    "t_low": "The minimum of the T wave in mV",
    "t_mean": "The mean of the T wave in mV",
    "t_ratio": "The net amplitude of the T wave, over that of the QRS complex",
    "t_peak": "The height in mV of the T wave above its chord",
    "t_trough": "The minimum in mV of the T wave relative to its chord",
    "p_peak": "The maximum of the P wave in mV",
    "p_trough": "The minimum of the P wave in mV",
    "p_mean": "The mean of the P wave in mV",
}
_PARTS = {
    "qrs": "the QRS complex",
    "initial": "the start of the QRS complex",
    "terminal": "the end of the QRS complex",
    "st": "the ST segment",
    "t": "the T wave",
}
_VECTOR_MEASUREMENTS = {
    "vector": "The length in mV of the mean heart vector",
    "vector_x": "The leftward direction cosine of the heart vector",
    "vector_y": "The downward direction cosine of the heart vector",
    "vector_z": "The backward direction cosine of the heart vector",
    "axis": "The frontal axis in degrees",
}

MEASUREMENTS = {
    **{
        f"{name}_{lead}": f"{text}, in lead {lead}"
        for name, text in _LEAD_MEASUREMENTS.items()
        for lead in STANDARD_LEADS
    },
    **{
        f"{name}_{group}": f"{_LEAD_MEASUREMENTS[name]}, averaged over {', '.join(leads)}"
        for name in GROUP_MEASUREMENTS
        for group, leads in LEAD_GROUPS.items()
    },
    **{
        f"{part}_{name}": f"{text} of {subject}"
        for part, subject in _PARTS.items()
        for name, text in _VECTOR_MEASUREMENTS.items()
    },
    **{
        f"{first}_{second}_cosine": f"The cosine between the heart vectors of {_PARTS[first]} and "
        f"{_PARTS[second]}"
        for first, second in (("qrs", "t"), ("qrs", "st"), ("initial", "terminal"))
    },
    **{
        f"qrs_{name}_{percent}": f"The QRS {name} in ms over all leads, at {percent}% of its slope"
        for name in ("onset", "offset", "duration")
        for percent in (4, 8, 16, 30)
    },
    **{
        f"{name}_time_{percent}": text.format(percent)
        for name, percents, text in (
            ("qrs", (10, 25, 50, 75, 90), "The ms from the QRS onset to {}% of its variation"),
            ("pr", (5, 50, 95), "The ms from {}% of the P wave's energy to the QRS onset"),
            ("qt", (10, 50, 90), "The rate-corrected ms from QRS to {}% of the T wave's energy"),
        )
        for percent in percents
    },
    "p_magnitude": "The largest norm of the P wave over all leads, in mV",
    "qrs_magnitude": "The largest norm of the QRS complex over all leads, in mV",
    "t_magnitude": "The largest norm of the T wave over all leads, in mV",
    "t_over_qrs": "The norm of the T wave over that of the QRS complex",
    "sokolow_lyon": "The Sokolow-Lyon index in mV: S in V1 plus R in V5 or V6",
    "sokolow_lyon_right": "The right Sokolow-Lyon index in mV: R in V1 plus S in V5 or V6",
    "cornell": "The Cornell voltage in mV: R in aVL plus S in V3",
    "cornell_product": "The Cornell voltage times the QRS duration, in mV ms",
    "lewis": "The Lewis index in mV: the net QRS amplitude in I minus that in III",
    "peguero": "The deepest S wave plus S in V4, in mV",
    "chest_r": "The tallest R wave of V1 to V6, in mV",
    "chest_s": "The deepest S wave of V1 to V6, in mV",
    "chest_r_plus_s": "The tallest R wave plus the deepest S wave of V1 to V6, in mV",
    "limb_voltage": "The largest QRS amplitude of the limb leads, in mV",
    "total_voltage": "The sum of the QRS amplitudes of all leads, in mV",
}
