"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import atexit
import gc
import json
import shlex
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nodebench.errors import InputError, InputWarning, StoreError, StoreWarning

app = typer.Typer(
    help="Benchmark node classifiers: a suite file in, tables and figures out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
data = typer.Typer(help="Download and examine graphs.", no_args_is_help=True)
app.add_typer(data, name="data")

AFTER_INTERRUPTION = {
    "run": "finished runs are stored. To resume",
    "submit": "the study goes on unless it was stopped (add --stop for that). To re-attach or resume",
}

Names = list[str] | None
SuiteName = Annotated[str, Argument(metavar="SUITE", help="A built-in suite's name, or a YAML file.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The output folder of a run.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The output folder. [default: runs/<suite name>]")]
Datasets = Annotated[Names, Option(metavar="A,B", help="Names or paths, in place of the suite's list.")]
Models = Annotated[Names, Option(metavar="A,B", help="Names or labels, in place of the suite's list.")]
Seeds = Annotated[int | None, Option(metavar="N", help="Use seeds 0 to N-1.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE", help="A Python file that registers models.")
]
DataDir = Annotated[
    Path | None, Option(metavar="DIR", help="Where built-in graphs are kept. [default: $NODEBENCH_DATA]")
]
Address = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster, or auto. [default: a private Ray]")
]
Cpus = Annotated[
    int | None, Option(metavar="N", help="Cores to use on this machine. [default: all that are allotted]")
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to train.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key of the suite, as in train.lr=0.05."),
]


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    if version:
        from importlib import metadata

        print(f"nodebench {metadata.version('nodebench')}")
        raise typer.Exit


@app.command("plan", help="Show what run would do, and what is stored already.")
@app.command()
def run(
    context: typer.Context,
    suite: SuiteName,
    out: Out = None,
    datasets: Datasets = None,
    models: Models = None,
    seeds: Seeds = None,
    plugins: Plugins = None,
    data_dir: DataDir = None,
    baselines: Annotated[Path | None, Option(metavar="DIR", help="Start from this folder's runs.")] = None,
    address: Address = None,
    cpus: Cpus = None,
    device: Device = "auto",
    debug: Annotated[bool, Option("--debug", help="Train in this process, without Ray.")] = False,
    changes: Changes = None,
) -> None:
    """Do the runs that are not stored yet, and write the tables, figures and report."""
    from nodebench.orchestrator import api
    from nodebench.orchestrator.config.suite import Suite
    from nodebench.orchestrator.execution.options import ExecutionOptions
    from nodebench.orchestrator.training.memory import keep_freed_memory
    from nodebench.orchestrator.training.process import hide_gpus

    from . import output

    choice: dict[str, Any] = _choice(context) | {"baselines": baselines}
    loaded = Suite.load(suite, changes or ())
    if context.info_name == "plan":  # it takes and checks the same flags
        ExecutionOptions(address, cpus, device, debug)
        output.show_plan(api.plan(loaded, out=out, **choice))
        return
    if debug:
        keep_freed_memory()
    if device == "cpu":
        hide_gpus()
    report = api.run(loaded, out=out, **choice, address=address, cpus=cpus, device=device, debug=debug)
    output.show_report(report, with_ranks=baselines is not None)
    raise typer.Exit(1 if report.failed else 0)


@app.command()
def submit(
    context: typer.Context,
    suite: SuiteName,
    address: Annotated[str, Option(metavar="URL", help="The cluster's Jobs API, as http://127.0.0.1:8265.")],
    out: Out = None,
    datasets: Datasets = None,
    models: Models = None,
    seeds: Seeds = None,
    plugins: Plugins = None,
    data_dir: DataDir = None,
    device: Device = "auto",
    remote_dir: Annotated[
        str, Option(metavar="DIR", help="Where the head node keeps its stores.")
    ] = "~/nodebench-runs",
    detach: Annotated[bool, Option("--detach", help="Return once the study has started.")] = False,
    collect: Annotated[bool, Option("--collect", help="Start nothing; fetch the results so far.")] = False,
    stop: Annotated[bool, Option("--stop", help="Stop the study, and fetch the results so far.")] = False,
    changes: Changes = None,
) -> None:
    """Run a suite on a cluster, and bring back its results. The same command re-attaches or resumes."""
    from nodebench import results
    from nodebench.orchestrator import api
    from nodebench.orchestrator.cluster import submit as client
    from nodebench.orchestrator.config.suite import Suite
    from nodebench.orchestrator.execution.options import ExecutionOptions

    from . import output

    ExecutionOptions(device=device)
    loaded = Suite.load(suite, changes or ())
    folder = api.output_folder(loaded, out)
    finished = True
    cluster = client.Cluster(address, f"{remote_dir}/{loaded.name}")
    if stop or collect:
        if stop and (running := cluster.running()):
            cluster.stop(running[0])
        client.collect(cluster, folder)
    else:
        planner = api.prepare(loaded, folder, **_choice(context))
        with planner.store:  # an unwritable folder is better found now than at the end
            job = client.launch(cluster, planner, device)
        if detach:
            return
        finished = client.follow(cluster, job, folder)
    report = results.report(folder)
    output.show_report(report)
    if not finished:
        raise typer.Exit(130)
    raise typer.Exit(1 if report.failed else 0)


@app.command()
def status(
    folder: Folder, watch: Annotated[bool, Option("--watch", help="Follow the study until it ends.")] = False
) -> None:
    """Show a study's progress, and its failures grouped by cause."""
    from . import output

    if watch:
        output.watch(folder)
    output.show_status(folder)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Output folders, to be combined.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to write. [default: DIR, or runs/combined for several]"),
    ] = None,
    changes: Changes = None,
) -> None:
    """Write the tables, figures and report again, from stored results alone."""
    from nodebench.results import load
    from nodebench.results.report.writing import write_report

    from . import output
    from .restyling import restyled

    output.show_report(write_report(restyled(load(*folders), changes), folders, out))


@app.command()
def predict(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write: .csv, or .parquet.")],
    model: Annotated[str | None, Option(metavar="LABEL", help="The row, if there are several.")] = None,
    dataset: Annotated[str | None, Option(metavar="NAME", help="The graph, if there are several.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="The split, if there are several.")] = None,
    everything: Annotated[bool, Option("--all", help="The labelled nodes too.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Write the missing labels of a graph, from the mean probabilities of a model's stored runs."""
    from nodebench.orchestrator.trained import check_place, predictions, write_predictions

    out = out.expanduser()
    check_place(out, folder)
    frame, runs = predictions(folder, model, dataset, split, everything, data_dir)
    write_predictions(frame, out)
    print(f"Wrote {out}: {len(frame):,} nodes, from {runs} {'runs' if runs > 1 else 'run'}.")


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE.zip", help="Where to write.")],
    anonymous: Annotated[
        bool, Option("--anonymous", help="Leave out hosts, user names, paths, and what models printed.")
    ] = False,
    graphs: Annotated[bool, Option("--graphs", help="Put in the graphs of your own too.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Write a study's supplementary package: its suite, code, versions, store and report."""
    from nodebench.orchestrator.submission.export import export
    from nodebench.results.tables.formats import printable

    out = out.expanduser()
    own = export(folder, out, anonymous, graphs, data_dir)
    print(f"The package has the suite, store and report, nodebench's source, and {len(own)} of your files.")
    for path in own:
        print(printable(f"  {path}"))
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). Its README.md says how to verify it.")


@app.command()
def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="An output folder, or an unpacked package.")],
    runs: Annotated[int, Option(metavar="N", min=1, help="How many to train again.")] = 10,
    seed: Annotated[int | None, Option(metavar="N", help="Of the sample. [default: a new one]")] = None,
    data_dir: DataDir = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="What report was given, if anything.")
    ] = None,
) -> None:
    """Check the store against the suite and the report against the store, and train a sample of the runs again."""
    from .verifying import show_verification

    raise typer.Exit(0 if show_verification(folder.expanduser(), changes, runs, seed, data_dir) else 1)


@app.command()
def compare(
    folder: Folder, a: Annotated[str, Argument(metavar="A")], b: Annotated[str, Argument(metavar="B")]
) -> None:
    """Test model A against model B on each dataset."""
    from nodebench.results import load
    from nodebench.results.tables import formats, summaries

    formats.print_table(summaries.pairwise_table(load(folder).cells, a, b))


@app.command("list")
def list_(what: Annotated[str, Argument(metavar="suites|models|datasets")], plugins: Plugins = None) -> None:
    """List the suites, models or datasets."""
    from .listing import show_listing

    show_listing(what, plugins or [])


@app.command()
def check(
    suite: Annotated[
        str | None, Argument(metavar="[SUITE]", help="Use its models, settings and first graph.")
    ] = None,
    plugins: Plugins = None,
    models: Annotated[Names, Option(metavar="A,B", help="[default: those of the plugins]")] = None,
    features: Annotated[int, Option(metavar="N", min=1, max=100_000, help="Of the test graph.")] = 16,
    classes: Annotated[int, Option(metavar="N", min=2, max=10_000, help="Of the test graph.")] = 3,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="auto: the CPU, and any GPU.")] = "auto",
) -> None:
    """Test a model's shapes, gradients and repeatability, and that it notices when the edges change."""
    from .checking import check_models, check_suite

    if suite:
        raise typer.Exit(0 if check_suite(suite, plugins or [], _names(models), device) else 1)
    raise typer.Exit(0 if check_models(plugins or [], _names(models), features, classes, device) else 1)


@app.command()
def init(folder: Annotated[Path, Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a small working study, with a model and a graph of its own."""
    from .authoring import write_starter

    print(f"Wrote {', '.join(write_starter(folder))} in {folder.resolve()}.")
    print(f"Next: {shlex.join(['nodebench', 'run', str(folder / 'study.yaml')])}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a suite file, for editors."""
    from nodebench.orchestrator.config.suite import json_schema

    print(json.dumps(json_schema(), indent=1))


@data.command()
def fetch(names: Annotated[list[str], Argument(metavar="NAME...")], data_dir: DataDir = None) -> None:
    """Download built-in graphs, and verify their checksums."""
    from nodebench.datasets import loading
    from nodebench.datasets.builtin import catalogue, fetch

    parts = [part for name in names for part in catalogue.find_source(name).parts or [name]]
    for entry in map(catalogue.find_source, parts):
        files = fetch.fetch(entry, data_dir)
        loading.read_built_in(entry, data_dir)
        print(f"{entry.name}: {next(iter(files.values())).parent}")


@data.command()
def inspect(
    graph: Annotated[str, Argument(metavar="NAME|PATH|SUITE:NAME")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Show a graph's sizes and homophily, and audit it for what could mislead."""
    from nodebench.datasets import statistics

    from .listing import named_graph, show_audit

    audit = statistics.audit(named_graph(graph, data_dir))
    if as_json:
        print(json.dumps(audit, indent=2))
    else:
        show_audit(audit)


def _names(values: Names) -> Names:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] if values else None


def _choice(context: typer.Context) -> dict[str, Any]:
    """The flags that choose a study's cells, as the arguments of `api.prepare`."""
    given = context.params
    choice = {"seeds": given["seeds"], "plugins": given["plugins"] or [], "data_dir": given["data_dir"]}
    return choice | {name: _names(given[name]) for name in ("datasets", "models")}


def _say(prefix: str, message: object) -> None:
    text = "".join(character if character.isprintable() else " " for character in str(message))
    print(f"{prefix}: {text}", file=sys.stderr)


def main() -> None:
    """Run the command line. Exit status: 0 all runs done, 1 some failed, 2 bad input, 130 interrupted."""
    show_other = warnings.showwarning
    said = set()

    def show_warning(message: Any, category: type[Warning], *rest: Any, **more: Any) -> None:
        if not issubclass(category, InputWarning | StoreWarning):
            show_other(message, category, *rest, **more)
        elif str(message) not in said:
            said.add(str(message))
            _say("warning", message)

    warnings.showwarning = show_warning
    atexit.register(gc.freeze)  # or Python spends over a second on torch's objects as it exits
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell's background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="nodebench")
    except (InputError, StoreError) as error:
        _say("error", error)
        sys.exit(2)
    except SystemExit as stop:  # Typer turns KeyboardInterrupt into status 130
        if stop.code == 130 and (advice := AFTER_INTERRUPTION.get("".join(sys.argv[1:2]))):
            _say("interrupted", f"{advice}: {shlex.join(['nodebench', *sys.argv[1:]])}")
        raise
