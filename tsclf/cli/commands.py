"""Each command parses its flags, makes one public call and prints the result."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import tsclf
from tsclf.cli.help import register_command
from tsclf.cli.options import DATA, MODEL, WORKERS, parse_class_values, with_settings

# Plain help, because importing Rich would double the time that it takes.
app = typer.Typer(
    rich_markup_mode=None,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Data = Annotated[list[str], Argument(metavar="DATA", help="Files, directories or fsspec URLs.")]
Model = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Test = Annotated[list[str] | None, Option(metavar="DATA", help="Labelled test data. Repeatable.")]
RunDirectory = Annotated[
    str, Option(metavar="RUN", help="The directory for the model and its report.")
]
Interval = Annotated[
    float | None,
    Option(metavar="P", help="For regression, the coverage of the prediction intervals."),
]
MinDuration = Annotated[
    str | None, Option(metavar="ROWS|TIME", help="The shortest episode, such as 3s.")
]


def _make_class_option(description: str) -> Any:
    return Option(metavar="CLASS=P", help=f"{description} Repeatable.")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"tsclf {tsclf.__version__}")
        raise typer.Exit


def _print_run(run: Any, with_model: bool = True) -> None:
    print(f"{run.summary()}\n\nReport: {run.report}")
    if with_model:
        print(f"Model:  {run.model}")


def _limit_memory_arenas() -> None:
    """This setting is process-wide, so it belongs to the command and not to the library."""
    from tsclf.execution.memory import limit_arenas

    limit_arenas()


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Predict classes or numbers from time-series signals."""


@register_command(app, "tsclf demo --out demo-run")
@with_settings(*WORKERS)
def demo(out: RunDirectory = "demo-run", **settings: Any) -> None:
    """Run the entire pipeline on simulated heartbeats."""
    _limit_memory_arenas()
    _print_run(tsclf.demo(out=out, **settings))


@register_command(
    app,
    "tsclf train train.csv --test test.csv --out run",
    "tsclf train log.csv --label state --window 2.5s --step 1s --out run",
    "tsclf train engines.csv --task regression --label life --window 30 --out run",
)
@with_settings(DATA, MODEL, *WORKERS, "store")
def train(data: Data, out: RunDirectory, test: Test = None, **settings: Any) -> None:
    """Train a model on labelled series, and report on it."""
    _limit_memory_arenas()
    _print_run(tsclf.train(data, out=out, test=test or None, **settings))


@register_command(
    app,
    "tsclf predict run/model.tsclf new.csv --out predictions.csv",
    "tsclf predict run/model.tsclf log.csv --episodes --min-duration 3s --out episodes.csv",
    "cat log.csv | tsclf predict run/model.tsclf - --out -",
)
@with_settings(DATA, *WORKERS)
def predict(
    model: Model,
    data: Data,
    out: Annotated[
        str, Option(metavar="FILE", help="A CSV or Parquet file, or - for standard output.")
    ],
    episodes: Annotated[
        bool, Option("--episodes", help="Smooth the windows, and write each episode of one class.")
    ] = False,
    min_duration: MinDuration = None,
    interval: Interval = None,
    explain: Annotated[
        int, Option(metavar="N", min=0, help="Add the N features that contributed most.")
    ] = 0,
    submission: Annotated[
        bool, Option("--submission", help="Write the competition's id,label_0,... columns.")
    ] = False,
    hard: Annotated[bool, Option("--hard", help="Make each row of probabilities one-hot.")] = False,
    annotations: Annotated[
        str | None, Option(metavar="DIR", help="Also write WFDB annotation files there.")
    ] = None,
    **settings: Any,
) -> None:
    """Write a prediction for each series or window.

    DATA is read as the training data was. With - as DATA, rows come from standard input.
    """
    tsclf.predict(
        model,
        data,
        out=out,
        episodes=episodes,
        min_duration=min_duration,
        interval=interval,
        explain=explain,
        submission=submission,
        hard=hard,
        annotations=annotations,
        **settings,
    )
    if out != "-":
        print(f"{'Episodes' if episodes else 'Predictions'}: {out}")


@register_command(app, "tsclf evaluate run/model.tsclf test.csv --out scores")
@with_settings(DATA, *WORKERS, "store")
def evaluate(
    model: Model,
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The directory for the report.")],
    min_duration: MinDuration = None,
    interval: Interval = None,
    **settings: Any,
) -> None:
    """Score a model on labelled series."""
    settings |= {"min_duration": min_duration, "interval": interval}
    _print_run(tsclf.evaluate(model, data, out=out, **settings), with_model=False)


@register_command(app, "tsclf compare run other-run")
def compare(
    runs: Annotated[
        list[str],
        Argument(metavar="RUN", help="Two or more directories that train or evaluate wrote."),
    ],
    metric: Annotated[
        str | None, Option(metavar="SCORE", help="One score, such as macro_f1 or rmse.")
    ] = None,
) -> None:
    """Test whether one run is significantly better than another."""
    print(tsclf.compare(*runs, metric=metric).summary())


@register_command(app, "tsclf thresholds run --precision V=0.9 --out tuned.tsclf")
def thresholds(
    run: Annotated[
        str,
        Argument(
            metavar="RUN",
            help="A directory from train, or a model file for --threshold and --costs.",
        ),
    ],
    out: Annotated[str, Option(metavar="MODEL", help="The file for the tuned model.")],
    precision: Annotated[
        list[str] | None, _make_class_option("The minimum precision of CLASS.")
    ] = None,
    recall: Annotated[list[str] | None, _make_class_option("The minimum recall of CLASS.")] = None,
    threshold: Annotated[
        list[str] | None, _make_class_option("Predict CLASS from this probability.")
    ] = None,
    maximize: Annotated[
        str | None, Option(metavar="SCORE", help="macro_f1, f_beta or balanced_accuracy.")
    ] = None,
    beta: Annotated[float, Option(metavar="NUMBER", help="The weight of recall in f_beta.")] = 1.0,
    costs: Annotated[
        str | None, Option(metavar="FILE", help="A CSV table with a cost for each confusion.")
    ] = None,
    abstain: Annotated[
        float | None,
        Option(metavar="P", help="Mark series for review until the rest reach this accuracy."),
    ] = None,
    confidence: Annotated[
        float, Option(metavar="P", help="The confidence that the targets hold.")
    ] = 0.9,
) -> None:
    """Tune a model's decision rule on its held-out predictions."""
    tuned = tsclf.tune_thresholds(
        run,
        out=out,
        precision=parse_class_values(precision, "--precision"),
        recall=parse_class_values(recall, "--recall"),
        threshold=parse_class_values(threshold, "--threshold"),
        maximize=maximize,
        beta=beta,
        costs=costs,
        abstain=abstain,
        confidence=confidence,
    )
    _print_run(tuned)


@register_command(app, "tsclf extract train.csv --features efficient --out features")
@with_settings(
    "features", "preprocess", "engine", DATA, *WORKERS, "store", features="comprehensive"
)
def extract(
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The directory for the Parquet data set.")],
    **settings: Any,
) -> None:
    """Write each series' features, by default tsfresh's 785."""
    tsclf.extract(data, out=out, **settings)
    print(f"Features: {out}")


@register_command(
    app,
    "tsclf inspect log.csv --window 2.5s --labels events.csv",
    "tsclf inspect run/model.tsclf --json",
)
@with_settings(DATA)
def inspect(
    paths: Annotated[
        list[str], Argument(metavar="DATA|MODEL", help="Data, a .tsclf file or a run directory.")
    ],
    json: Annotated[bool, Option("--json", help="Print JSON, for programs.")] = False,
    **settings: Any,
) -> None:
    """Show how data is read and why, or what a model contains."""
    from tsclf.workflow import inspection

    result = inspection.inspect(paths, **settings)
    print(result.to_json() if json else result)


@register_command(app, "tsclf profile train.csv --test test.csv --out profile.html")
@with_settings(DATA, *WORKERS)
def profile(
    data: Data,
    out: Annotated[str, Option(metavar="FILE.html", help="The page to write.")],
    test: Test = None,
    **settings: Any,
) -> None:
    """Profile the data before modelling."""
    page = tsclf.profile(data, out=out, test=test or None, **settings)
    print(f"{page.summary()}\n\nProfile: {out}")


@register_command(app, "tsclf tune train.csv --trials 20 --out tuned.toml")
@with_settings(DATA, MODEL, *WORKERS, "store")
def tune(
    data: Data,
    out: Annotated[str, Option(metavar="CONFIG", help="The config to write.")],
    metric: Annotated[
        str | None,
        Option(
            metavar="SCORE",
            help="log_loss (the default), accuracy, macro_f1, balanced_accuracy or "
            "absolute_error_sum. For regression rmse (the default), mae or r2.",
        ),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Stop after this many trials. By default, 20.")
    ] = None,
    seconds: Annotated[float | None, Option(metavar="NUMBER", help="Stop after this long.")] = None,
    **settings: Any,
) -> None:
    """Search for LightGBM settings that beat the defaults."""
    _limit_memory_arenas()
    tuned = tsclf.tune(data, out=out, metric=metric, trials=trials, seconds=seconds, **settings)
    print(f"{tuned.summary()}\n\nConfig: {out}")
