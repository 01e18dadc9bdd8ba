"""Every ECG file format gives the same beats as the WFDB record."""

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb

import tsclf
from tests.ecg_records import Ecg
from tsclf import InputError, TsclfWarning

SHORT = Ecg.simulate(7, seconds=30)
TIMES = np.arange(len(SHORT.samples)) / SHORT.rate


def assert_same_beats(signals, times=SHORT.beats / SHORT.rate):
    np.testing.assert_allclose(signals.keys["time"], times, atol=0.05)


def test_a_beat_marked_just_past_the_end_is_left_out_and_counted(tmp_path):
    beats = np.append(SHORT.beats, len(SHORT.samples))
    signals = tsclf.read(SHORT._replace(beats=beats, symbols=[*SHORT.symbols, "N"]).save(tmp_path))
    assert_same_beats(signals)
    assert signals.notes["annotated beats outside their record, left out"] == 1


def test_the_annotations_of_another_record_are_rejected(tmp_path):
    with pytest.raises(InputError, match="lie outside"):
        tsclf.read(SHORT._replace(beats=2 * SHORT.beats).save(tmp_path))


def test_several_samples_a_frame_are_read_at_the_lead_rate(tmp_path):
    expected = tsclf.read(SHORT.save(tmp_path), detect=True)
    header = tmp_path / "100.hea"
    header.write_text(f"100 1 90 {len(SHORT.samples) // 4}\n100.dat 16x4 200 16 0 0 0 0 MLII\n")
    annotations = wfdb.Annotation("100", "atr", SHORT.beats // 4, SHORT.symbols)
    wfdb.write_annotations(tmp_path / "100.atr", annotations)
    pd.testing.assert_frame_equal(tsclf.read(header, detect=True).side, expected.side)
    assert_same_beats(tsclf.read(header))


def test_a_record_in_segments_gives_each_beat_once(tmp_path):
    for number, samples in enumerate(np.split(SHORT.samples, 2)):
        SHORT._replace(samples=samples).save(tmp_path, f"part{number}", annotated=False)
    half = len(SHORT.samples) // 2
    (tmp_path / "whole.hea").write_text(f"whole/2 1 360 {2 * half}\npart0 {half}\npart1 {half}\n")
    for source in (tmp_path, sorted(tmp_path.glob("*.hea"))):
        assert_same_beats(tsclf.read(source))


def test_beats_are_detected_where_only_rhythms_are_marked(tmp_path):
    header = SHORT._replace(beats=np.zeros(0, int), symbols=[]).save(tmp_path)
    assert_same_beats(tsclf.read(header))
    with pytest.raises(InputError, match="marks no beat"):
        tsclf.train(header, out=tmp_path / "run")


def test_a_header_without_a_count_of_samples(tmp_path):
    expected = tsclf.read(header := SHORT.save(tmp_path))
    header.write_text(header.read_text().replace(f" {len(SHORT.samples)}\n", "\n", 1))
    pd.testing.assert_frame_equal(tsclf.read(header).side, expected.side)


def test_a_watch_export_needs_no_flag(model, tmp_path):
    lines = ["Name,A B", "Sample Rate,360 hertz", "", "Lead,Lead I", "Unit,µV", ""]
    lines += [f"{1000 * sample:.3f}" for sample in SHORT.samples]
    (tmp_path / "watch.csv").write_text("\n".join(lines), encoding="utf-8")
    actual = tsclf.predict(model, tmp_path / "watch.csv")
    np.testing.assert_allclose(actual["sample"], SHORT.beats, atol=18)


@pytest.mark.parametrize(
    "time_column",
    [
        {"time": TIMES.round(4)},
        {"coarse time": TIMES.round(2)},
        {"timestamp [ms]": (1000 * TIMES).round().astype(int)},
        {"sensor timestamp [ns]": 599_616_000_000_000_000 + (1e9 * TIMES).astype(np.int64)},
        {"when": pd.Timestamp("2024-03-01 23:59:50") + pd.to_timedelta(TIMES, "s")},
        {"received": 1.7e9 + (np.arange(len(TIMES)) // 72) * 0.2},
    ],
    ids=lambda time_column: next(iter(time_column)),
)
def test_the_rate_comes_from_a_column_of_times(tmp_path, time_column):
    pd.DataFrame(time_column | {"uV": SHORT.samples}).to_csv(tmp_path / "strap.csv", index=False)
    signals = tsclf.read(tmp_path / "strap.csv", layout="ecg")
    np.testing.assert_allclose(signals.keys["sample"], SHORT.beats, atol=18)
    np.testing.assert_allclose(signals.keys["time"], SHORT.beats / 360, atol=0.05)


def test_lost_rows_do_not_move_the_later_beats(tmp_path):
    frame = pd.DataFrame({"time": TIMES, "ecg": SHORT.samples})
    frame[~frame["time"].between(10, 14.2)].to_csv(tmp_path / "strap.csv", index=False)
    times, actual = SHORT.beats / 360, tsclf.read(tmp_path / "strap.csv", layout="ecg").keys["time"]
    np.testing.assert_allclose(actual[actual > 15], times[times > 15], atol=0.05)
    with pytest.raises(InputError, match="gives a rate of 360 Hz"):
        tsclf.read(tmp_path / "strap.csv", layout="ecg", rate=250)


def test_time_unit_and_skip_rows_apply_to_a_table(tmp_path):
    rows = pd.DataFrame({"t": 45_000 + TIMES / 86_400, "ecg": SHORT.samples})
    (tmp_path / "a.csv").write_text("1,2\n3,4\n" + rows.to_csv(index=False))
    assert_same_beats(tsclf.read(tmp_path / "a.csv", layout="ecg", time_unit="days", skip_rows=2))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (TIMES + (TIMES - 20).clip(0), "rates from .* to 360 Hz"),
        (TIMES + 80_000 * (TIMES // 5), "pauses of 5 days"),
    ],
)
def test_changing_rate_and_long_pauses_are_rejected(times, message):
    rows = pd.DataFrame({"time": times, "ecg": SHORT.samples})
    with pytest.raises(InputError, match=message):
        tsclf.read(rows, layout="ecg")
    assert_same_beats(tsclf.read(rows, layout="ecg", time="none", rate=360))


def test_bad_rows_of_a_table_are_skipped_on_request(tmp_path):
    lines = pd.DataFrame({"time": TIMES, "ecg": SHORT.samples}).to_csv(index=False).splitlines()
    lines[5000], lines[7000] = "13.9,abc", "1,2,3"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="skip_bad_rows=True"):
        tsclf.read(tmp_path / "a.csv", layout="ecg")
    with pytest.warns(TsclfWarning, match="Skipped 2 malformed"):
        assert_same_beats(tsclf.read(tmp_path / "a.csv", layout="ecg", skip_bad_rows=True))


def test_row_counter_does_not_define_a_rate(tmp_path):
    pd.Series(SHORT.samples, name="ecg").to_csv(tmp_path / "plain.csv", index_label="time")
    with pytest.raises(InputError, match="rate="):
        tsclf.read(tmp_path / "plain.csv", layout="ecg")


def test_two_leads_of_a_plain_file_an_edf_file_and_an_array(tmp_path):
    leads = {"II": SHORT.samples, "V1": np.roll(SHORT.samples, 3) / -2}
    expected = tsclf.read(SHORT.save(tmp_path, leads=leads, gain=10_000, annotated=False))
    pd.DataFrame({"b": leads["V1"], "a": leads["II"]}).to_csv(tmp_path / "two.csv", index=False)
    signals = [edfio.EdfSignal(leads[name], 360, label=f"ECG {name}") for name in ("V1", "II")]
    motion = edfio.EdfSignal(np.arange(300.0) % 7, 10, label="Motion")
    edfio.Edf([*signals, motion]).write(tmp_path / "two.edf")
    for actual in (
        tsclf.read(tmp_path / "two.csv", rate=360, lead="a,b"),
        tsclf.read(tmp_path / "two.edf"),
        tsclf.read([np.array([*leads.values()])], rate=360, layout="ecg"),
    ):
        np.testing.assert_allclose(
            actual.side["qrs_worst_lead"], expected.side["qrs_worst_lead"], atol=0.01
        )


def test_rate_alone_does_not_select_ecg(tmp_path):
    rows = pd.DataFrame({"id": np.repeat([1, 2], 300), "acc_x": SHORT.samples[:600]})
    rows.assign(label=rows["id"].map({1: "walk", 2: "run"})).to_csv(tmp_path / "a.csv", index=False)
    signals = tsclf.read(tmp_path / "a.csv", rate=100)
    assert list(signals.channels) == ["acc_x"]
    assert signals.labels.tolist() == ["walk", "run"]
    np.savetxt(tmp_path / "b.csv", SHORT.samples)
    assert_same_beats(tsclf.read(tmp_path / "b.csv", rate=360, layout="ecg"))


def test_a_window_makes_a_record_an_ordinary_table(tmp_path):
    header = SHORT.save(tmp_path)
    assert list(tsclf.read(header, window="5s").channels) == ["MLII"]
    assert "intervals" in tsclf.read(header, window="5s", layout="ecg").channels


def test_bad_files_are_skipped_on_request(model, tmp_path):
    for name in ("good", "cut", "garbled"):
        SHORT.save(tmp_path, name)
    (tmp_path / "cut.dat").write_bytes((tmp_path / "cut.dat").read_bytes()[:5000])
    (tmp_path / "garbled.hea").write_text("no header\n")
    with pytest.raises(InputError):
        tsclf.predict(model, tmp_path)
    with pytest.warns(TsclfWarning, match=r"(?s)garbled\.hea.*cut\.hea"):
        actual = tsclf.predict(model, tmp_path, skip_bad_files=True)
    assert set(actual["record"]) == {"good"}
