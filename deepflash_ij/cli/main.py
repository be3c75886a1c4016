"""The `deepflash-ij` command: its subcommands, messages and exit codes."""

import logging
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from deepflash_ij import __version__
from deepflash_ij.core.errors import DeepflashError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130

# Each command's module loads when it is run, so the list of commands needs none of them.
_COMMANDS = {
    "predict": ("counting", "Find cells with a model, and write ROI zips, tables and a report."),
    "train": ("training", "Train a model on the cells that experts outlined."),
    "threshold": ("counting", "Find cells among the brightest pixels: the paper's baseline."),
    "measure": ("counting", "Measure the ROIs that you already have."),
    "recount": ("counting", "Update a folder of results after its ROIs were reviewed."),
    "validate": ("evidence", "Check whether a model agrees with the experts as well as they agree."),
    "compare": ("evidence", "Measure the agreement between coders, and write their consensus."),
    "study": ("study", "Take a whole study from images to statistics, figures and methods text."),
    "stats": ("study", "Compare groups in any table, with the animal as the unit."),
    "classify": ("classify", "Learn and predict the types of cells."),
    "models": ("models", "List, show, add and remove models."),
    "install-fiji": ("install_fiji", "Add the DeepFLaSH menu and macros to Fiji."),
    "demo": ("demo", "Simulate a small study, train on it and analyse it."),
    "doctor": ("doctor", "Check Java, ImageJ, TensorFlow and the device."),
}

app = App(
    name="deepflash-ij",
    help="Count fluorescently labelled cells with a U-net that learns from your ImageJ ROIs.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for _rank, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    app.command(f"deepflash_ij.cli.{_module}:{_name.replace('-', '_')}", name=_name, help=_summary, sort_key=_rank)
app.command("deepflash_ij.cli.from_fiji:fiji", name="fiji", show=False)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def _usage_problem(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from deepflash_ij.core.options.base import explain

    cause = error.__cause__
    return explain(cause) if isinstance(cause, ValidationError) else " ".join(str(error).split())


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    log, notices = logging.getLogger("deepflash_ij"), _Notices()
    log.setLevel(logging.INFO)
    log.addHandler(notices)
    log.propagate = False
    try:
        return int(app(list(arguments), exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        print(f"Error: {_usage_problem(error)} (see --help)", file=sys.stderr)
        return MISUSED
    except DeepflashError as error:
        print(f"Error: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    finally:
        log.removeHandler(notices)
        log.propagate = True


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how Fiji's Esc and job schedulers ask us to stop
    logging.getLogger().addHandler(logging.NullHandler())  # other libraries' notes on files that we report on ourselves
    sys.exit(run(sys.argv[1:]))
