"""The flags of omz_downloader, omz_converter and omz_quantizer."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path

from ..cluster import spread
from ..errors import BadInput
from .catalog import find_models, read_patterns, select
from .convert import Convert
from .description import Description, read_description
from .download import PRECISIONS, Download
from .jobs import Job, Log, Outcome, perform
from .quantize import Quantize

EXAMPLES = {
    "download": "--name 'resnet-*-pytorch' -o models",
    "convert": "--name resnet-18-pytorch -d models",
    "quantize": "--name resnet-18-pytorch --model_dir models --dataset_dir data",
}


def folder(text: str) -> Path:
    return Path(text).absolute()


def positive_number(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def job_count(text: str) -> int:
    return (os.cpu_count() or 1) if text == "auto" else positive_number(text)


def precision_list(text: str) -> list[str]:
    precisions = [word.strip().upper() for word in text.split(",")]
    if not set(precisions) <= set(PRECISIONS):
        raise argparse.ArgumentTypeError(f"the precisions are {', '.join(PRECISIONS)}")
    return precisions


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    zoo_help = "a checkout of the zoo, a folder of models or one model.yml (OMZ_ROOT, else the current folder)"
    add("--zoo", type=Path, default=os.environ.get("OMZ_ROOT", "."), metavar="PATH", help=zoo_help)
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--name", metavar="PAT[,PAT...]", help="the models whose names match")
    choice("--list", type=Path, metavar="FILE", help="a file of such patterns, one a line")
    choice("--all", action="store_true", help="every model")
    choice("--print_all", action="store_true", help="list the models")
    add("-o", "--output_dir", type=folder, metavar="DIR", help="results go into DIR/public/NAME")
    add("--precisions", type=precision_list, default=PRECISIONS, metavar="P[,P...]", help="only these")
    add("-j", "--jobs", type=job_count, default=1, metavar="N|auto", help="models to work on at once")
    add("--json", action="store_true", help="print only one JSON object, at the end")
    parser.set_defaults(cluster=None, progress_format="text", dry_run=False)


def examples_of(*commands: str) -> str:
    return "\n  ".join(["Examples:", *(f"opfit zoo {each} --zoo open_model_zoo {EXAMPLES[each]}" for each in commands)])


def make_parser() -> argparse.ArgumentParser:
    keep_lines = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("opfit zoo", epilog=examples_of(*EXAMPLES), formatter_class=keep_lines)
    commands = parser.add_subparsers(dest="command", required=True)
    download, convert, quantize = (
        commands.add_parser(name, help=text, description=text, epilog=examples_of(name), formatter_class=keep_lines)
        for name, text in (
            ("download", "Fetch and check a model's files, as omz_downloader"),
            ("convert", "Make verified OpenVINO IR, as omz_converter"),
            ("quantize", "Make int8 IR, as omz_quantizer"),
        )
    )
    for command in (download, convert, quantize):
        add_shared_flags(command)
    for command in (convert, quantize):
        command.add_argument("--dry_run", "--dry-run", action="store_true", help="print the commands, and run none")

    add = download.add_argument
    add("--cache_dir", type=folder, metavar="DIR", help="keep files here by their checksum, and look here first")
    add("--num_attempts", type=positive_number, default=3, metavar="N", help="for each file (3)")
    add("--progress_format", choices=("text", "json"), default="text", help="json prints one event a line")

    add = convert.add_argument
    add("-d", "--download_dir", type=folder, default=".", metavar="DIR", help="the -o of download")
    add("--add_mo_arg", "--add-mo-arg", action="append", default=[], metavar="ARG", help="one more for `opfit mo`")
    add("-p", "--python", help="the Python that exports PyTorch models")
    add("--mo", type=folder, metavar="MO.PY", help="run this Model Optimizer in place of `opfit mo`")
    add("--export_again", action="store_true", help="export even where the ONNX file is there")
    add("--cluster", metavar="ADDRESS", help="spread the models over this Dask scheduler's workers")

    add = quantize.add_argument
    add("--model_dir", type=folder, default=".", metavar="DIR", help="the -o of convert")
    add("--dataset_dir", type=folder, metavar="DIR", help="the root of the data sets, as -s of `opfit eval`")
    add("--definitions", type=folder, metavar="FILE", help="dataset_definitions.yml, if not the zoo's")
    add("--samples", type=positive_number, default=300, metavar="N", help="calibrate on at most this many (300)")
    add("--max_drop", type=float, metavar="X", help="hold the config's first metric, unscaled, within X")
    add("--add_convert_arg", action="append", default=[], metavar="ARG", help="one more for `opfit convert`")
    add("--allow_pickle", "--allow-pickle", action="store_true", help="load pickled annotations, which can run code")
    add("--target_device", type=str.upper, choices=("ANY", "CPU", "GPU"), help="all get the same int8 IR")
    for unneeded in (["-p", "--python"], ["--pot"]):  # they say how to start POT
        add(*unneeded, help=argparse.SUPPRESS)
    return parser


def chosen_models(flags: argparse.Namespace, models: list[Path]) -> list[Description]:
    if flags.name is not None:
        models = select(models, [pattern.strip() for pattern in flags.name.split(",")])
    elif flags.list:
        models = select(models, read_patterns(flags.list))
    elif not flags.all and not flags.zoo.is_file():
        raise BadInput("choose models with --name, --list or --all; --print_all lists them")
    return [read_description(path) for path in models]


def make_job(flags: argparse.Namespace, model: Description) -> Job:
    log = Log(flags.progress_format, held=flags.jobs > 1 or flags.cluster is not None or flags.json)
    if flags.command == "download":
        return Download(
            model, log, flags.output_dir or Path.cwd(), flags.precisions, flags.cache_dir, flags.num_attempts
        )
    if flags.command == "convert":
        return Convert(
            model,
            log,
            download_dir=flags.download_dir,
            output_dir=flags.output_dir or flags.download_dir,
            precisions=flags.precisions,
            more_mo_args=flags.add_mo_arg,
            python=flags.python,
            mo=flags.mo,
            export_again=flags.export_again,
            dry_run=flags.dry_run,
        )
    if flags.dataset_dir is None:
        raise BadInput("--dataset_dir is needed: calibration takes its samples from the model's data set")
    return Quantize(
        model,
        log,
        model_dir=flags.model_dir,
        output_dir=flags.output_dir or flags.model_dir,
        dataset_dir=flags.dataset_dir,
        definitions=flags.definitions,
        precisions=flags.precisions,
        samples=flags.samples,
        max_drop=flags.max_drop,
        more_args=flags.add_convert_arg,
        allow_pickle=flags.allow_pickle,
        dry_run=flags.dry_run,
    )


def outcomes_of(jobs: list[Job], flags: argparse.Namespace) -> Iterable[Outcome]:
    if flags.cluster or flags.jobs == 1:
        yield from spread(perform, jobs, flags.cluster)
    else:
        with ThreadPool(flags.jobs) as pool:  # whose threads, unlike an executor's, do not hold up Ctrl-C
            yield from pool.imap(perform, jobs)


def report(outcomes: Iterable[Outcome], flags: argparse.Namespace) -> int:
    prints_text = not flags.json and flags.progress_format == "text"
    failed, entries = [], []
    for outcome in outcomes:
        is_failure = outcome.state == "failed" or (outcome.state == "unsupported" and not flags.all)
        if prints_text and outcome.lines:
            print("\n".join(outcome.lines), flush=True)
        if is_failure:
            failed.append(outcome.name)
            print(f"error: {outcome.name}: {outcome.reason}", file=sys.stderr, flush=True)
        elif prints_text and outcome.reason:
            print(f"skipped: {outcome.reason}", flush=True)
        entries.append({"name": outcome.name, "state": outcome.state, "reason": outcome.reason, "files": outcome.files})
    if flags.json:
        print(json.dumps({"models": entries, "dry_run": flags.dry_run}, indent=2))
    elif prints_text and len(entries) > 1:
        done = sum(entry["state"] == "done" for entry in entries)
        print(f"{done} {'planned' if flags.dry_run else 'done'}, {len(entries) - done - len(failed)} skipped")
    if prints_text and failed:
        print("FAILED:", *failed, sep="\n")
    return 1 if failed else 0


def main(arguments: list[str]) -> int:
    flags = make_parser().parse_args(arguments)
    try:
        models = find_models(flags.zoo)
        if flags.print_all:
            names = [path.parent.name for path in models]
            print(json.dumps({"names": names}) if flags.json else "\n".join(names))
            return 0
        return report(outcomes_of([make_job(flags, model) for model in chosen_models(flags, models)], flags), flags)
    except BadInput as error:
        if flags.json:
            print(json.dumps({"error": str(error), "status": BadInput.status}))
        raise
