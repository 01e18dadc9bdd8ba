"""A command's `--help`: its options by topic, and examples."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand

_DEFAULT_TOPIC = "Options"
_TOPICS = {
    "What the columns mean": "layout id time group kind channels ignore side path_pattern",
    "Labels": "label labels label_columns label_time_unit label_pattern label_map task",
    "Windows and time": "window step rate time_unit outage day_first",
    "Missing samples": "gaps sentinels",
    "Reading files": "columns axes separator decimal header encoding skip_rows skip_bad_rows "
    "skip_bad_files",
    "ECG records": "lead annotator detect annotations",
    "Features": "features preprocess engine fdr_level max_features",
    "Learning": "loss members ensemble class_weight sampler calibrate random_state",
    "Validation": "validation folds holdout",
    "Where the work runs": "jobs scheduler distributed store",
}
_TOPIC_BY_OPTION = {name: topic for topic, names in _TOPICS.items() for name in names.split()}


class _TopicCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows: dict[str, list[Any]] = {
            topic: [] for topic in ("Arguments", _DEFAULT_TOPIC, *_TOPICS)
        }
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                rows["Arguments"].append((parameter.metavar, parameter.help))
            else:
                rows[_TOPIC_BY_OPTION.get(str(parameter.name), _DEFAULT_TOPIC)].append(
                    parameter.get_help_record(ctx)
                )
        examples = str(self.epilog).splitlines()
        with formatter.section("Examples" if len(examples) > 1 else "Example"):
            # Not wrapped, so that they can be copied.
            formatter.write("".join(f"  {line}\n" for line in examples))
        for topic, records in rows.items():
            if records:
                with formatter.section(topic):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """`format_options` prints the examples, before the options."""


def register_command(app: typer.Typer, *examples: str) -> Any:
    return app.command(cls=_TopicCommand, epilog="\n".join(examples))
