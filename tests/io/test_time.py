import numpy as np
import pandas as pd
import pytest

import tsclf


def make_csv(times, name="time"):
    """Two series whose right order is 0, 1, 2 and so on."""
    rows = (f'{id},"{time}",{x}\n' for id in "ab" for x, time in enumerate(times))
    return f"id,{name},x\n" + "".join(rows)


def format_times(pattern, start="2023-12-30 22:00", step="13h", count=9):
    return pd.date_range(start, periods=count, freq=step).strftime(pattern).tolist()


SUMMER_ENDS = pd.date_range("2023-10-29 01:45", periods=8, freq="25min", tz="Europe/Berlin")

TIME_FORMATS = {
    "two-digit year first": format_times("%y-%m-%d", step="D"),
    "two-digit year last": format_times("%d/%m/%y", step="D"),
    "month first": format_times("%m/%d/%Y %H:%M"),
    "a twelve-hour clock": format_times("%m/%d/%Y %I:%M:%S %p"),
    "named month and year": format_times("%b-%y", step="MS"),
    "whole names": format_times("%A, %B %d, %Y", step="D"),
    "month and year": format_times("%Y-%m", step="MS"),
    "compact": format_times("%Y%m%dT%H%M%S"),
    "elapsed days": pd.to_timedelta(6 * np.arange(9), unit="h").astype(str).tolist(),
    "hours past a day": [f"{hour}:00:00" for hour in range(20, 29)],
    "minutes and seconds": [f"{k // 4:02}:{k % 4 * 15:02}.5" for k in range(9)],
    "fractions that come and go": [f"13.01.2024 10:00:0{k // 2}{k % 2 * ',5'}" for k in range(9)],
    "offsets after GMT": SUMMER_ENDS.strftime("%a %b %d %Y %H:%M:%S GMT%z").tolist(),
    "offsets": SUMMER_ENDS.astype(str).tolist(),
    "the name of a zone": format_times("%F %H:%M CEST"),
    "am and pm": ["11:00 AM", "12:00 PM", "1:00 PM", "2:00 PM"],
    "nanoseconds": [1_700_000_000_000_000_000 + k for k in range(9)],
}


@pytest.mark.parametrize("times", TIME_FORMATS.values(), ids=TIME_FORMATS)
def test_column_of_times_gives_the_right_order_in_any_row_order(read, save, times):
    expected = [[list(range(len(times)))] * 2]
    assert read(save(make_csv(times)))["samples"] == expected
    header, *rows = make_csv(times).splitlines(keepends=True)
    assert read(save("".join([header, *rows[::-1]])))["samples"] == expected


CLOCK_RESETS = {
    "midnight": format_times("%H:%M:%S", "2023-12-30 23:59:58", "s", 4),
    "midnight of a long night": format_times("%H:%M", "2023-12-30 20:00", "10min", 60),
    "a second day": format_times("%H:%M:%S", "2023-12-30 20:00", "7min", 400),
    "noon without am or pm": format_times("%I:%M:%S", "2023-12-30 12:59:50", "2s", 12),
    "a new year that is not written": format_times("%d %b", "2023-12-27", "D"),
    "the repeated hour": SUMMER_ENDS.tz_localize(None).astype(str).tolist(),
    "month.year": ["11.2019", "12.2019", "01.2020", "02.2020"],
    "a counter that overflows": [(65_400 + 20 * k) % 65_536 for k in range(20)],
    "a date with a twelve-hour clock": format_times("%F %I:%M", "2024-01-01 10:00", "h", 6),
    "year.month": ["2019.9", "2019.10", "2019.11", "2019.12"],
    "a century": ["30/12/68", "31/12/68", "01/01/69", "02/01/69"],
    "week numbers": [50, 51, 52, 1, 2, 3],
}


@pytest.mark.parametrize("times", CLOCK_RESETS.values(), ids=CLOCK_RESETS)
def test_clock_reset_never_reorders_samples(read, save, times):
    path = save(make_csv(times))
    with pytest.raises(tsclf.InputError, match=r"jumps back at id a.*time='none'"):
        tsclf.read(path)
    kept = tsclf.read(path, time="none", channels="x")
    assert kept[0].tolist() == list(range(len(times)))


@pytest.mark.parametrize(
    "order",
    [[*range(20, 40), *range(20)], [*range(0, 40, 2), *range(1, 40, 2)], [0, 2, 1, *range(3, 40)]],
    ids=["halves", "alternate rows", "a late row"],
)
@pytest.mark.parametrize("times", [range(40), format_times("%F %T", step="s", count=40)])
def test_unordered_rows_are_sorted(read, order, times):
    frame = pd.DataFrame({"id": 1, "time": times, "x": range(40)}).iloc[order]
    assert read(frame)["samples"] == [[list(range(40))]]


@pytest.mark.parametrize("year", [1600, 9999])
def test_year_out_of_range_is_reported(save, year):
    with pytest.raises(tsclf.InputError, match=r"line 2.*between 1678 and 2261"):
        tsclf.read(save(make_csv([f"{year}-01-0{day}" for day in range(1, 5)])))


def test_times_of_day_and_elapsed_times_give_the_rate():
    quarters = pd.DataFrame(
        {"time": format_times("%H:%M", "10:00", "15min"), "x": np.sin(range(9))}
    )
    elapsed = quarters[["x"]].set_index(pd.to_timedelta(15 * np.arange(9), unit="min"))
    for frame in (quarters, elapsed):
        assert tsclf.read(frame, window="1h").sizes.tolist() == [4, 4]


def test_column_has_one_format(save):
    with pytest.raises(tsclf.InputError, match=r"line 4.*'01/15/2024'"):
        tsclf.read(save(make_csv(["13/01/2024", "14/01/2024", "01/15/2024"])))


def test_date_order_is_inferred_from_any_row(read, save, monkeypatch):
    monkeypatch.setattr("tsclf.io.infer.inputs._PREVIEW_ROWS", (30, 30))
    times = format_times("%m/%d/%Y %H:%M", "2024-01-01", "h", 24 * 13)
    assert read(save(make_csv(times)))["samples"][0][0] == list(range(len(times)))


def test_date_and_a_time_of_day_are_one_time(read, tmp_path):
    timestamps = pd.date_range("2024-01-31 23:00", periods=5, freq="30min")
    frame = pd.DataFrame({"date": timestamps.date, "time": timestamps.time, "x": range(5)})[::-1]
    frame.to_parquet(tmp_path / "typed.parquet", index=False)
    frame.to_csv(tmp_path / "text.csv", index=False)
    for data in (
        tmp_path / "typed.parquet",
        tmp_path / "text.csv",
        frame.assign(date=timestamps.normalize()[::-1]),
    ):
        assert read(data)["samples"] == [[[0, 1, 2, 3, 4]]]
    assert read(frame[:3].drop(columns="date"))["samples"] == [[[2, 3, 4]]]


@pytest.mark.parametrize("name", ["t", "T", "time", "step"])
def test_unordered_time_column_requires_the_option(read, save, name):
    path = save(make_csv([20.5, 20.1, 20.9, 19.7, 21.2], name))
    with pytest.raises(tsclf.InputError, match=f"time='{name}'"):
        tsclf.read(path)
    assert list(tsclf.read(path, time="none").channels) == [name, "x"]
    assert read(path, time=name)["samples"][0][0] == [3, 1, 0, 2, 4]


@pytest.mark.parametrize("is_text", [False, True])
def test_zones_are_kept(tmp_path, is_text):
    hours = pd.date_range("2023-07-01", periods=24, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"time": hours, "seen": hours, "x": np.arange(24.0)})
    frame = frame.astype({"time": str, "seen": str}) if is_text else frame
    starts = pd.date_range("2023-07-01", periods=3, freq="8h")
    labels = pd.DataFrame(
        {"start": starts, "end": starts + pd.Timedelta("479min"), "label": [*"nde"]}
    )
    signals = tsclf.read(frame, labels=labels, window=2, side="seen")
    assert "".join(signals.labels) == "nnnnddddeeee"
    assert str(signals.keys["start"][0]) == "2023-07-01 00:00:00+02:00"
    assert signals.side["seen hour"].tolist() == list(range(1, 24, 2))

    zoned = labels.assign(**{c: labels[c].dt.tz_localize("UTC") for c in ("start", "end")})
    assert "".join(tsclf.read(frame, labels=zoned, window=2, side="seen").labels) == "nnnnddddeee"
    with pytest.raises(tsclf.InputError, match="zone"):
        tsclf.read(
            pd.DataFrame({"time": hours.tz_localize(None), "x": 1.0}), labels=zoned, window=2
        )
