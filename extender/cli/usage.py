"""`gangsat usage`: who has used, borrowed, lost and waited for how much."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit


class BillFormat(StrEnum):
    table = "table"
    json = "json"
    yaml = "yaml"
    csv = "csv"


def _day(flag: str, text: str) -> Any:
    return typer.Option(flag, parser=_day_meant, metavar="YYYY-MM-DD|today", help=text)


def _day_meant(text: str) -> datetime:
    if (ago := {"today": 0, "yesterday": 1}.get(text.lower())) is not None:
        return datetime.now(UTC) - timedelta(ago)
    for spelling in "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y":
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    raise typer.BadParameter("must be a day such as 2027-01-31, today or yesterday")


def usage(
    by: Annotated[
        str, typer.Option(metavar="KEY,KEY", help="Of team, namespace, user and node-type.")
    ] = "",
    first: Annotated[datetime | None, _day("--from", "Default: 30 days before --to.")] = None,
    last: Annotated[datetime | None, _day("--to", "The last day, in UTC. Default: today.")] = None,
    output: Annotated[
        BillFormat, typer.Option("--output", "-o", help="How to print the result.")
    ] = BillFormat.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="Read saved UsageRecords."),
    ] = None,
) -> None:
    """Add up the GPU-hours used, borrowed and lost to evictions, and the hours waited."""
    from extender.files import load
    from extender.translate.errors import BadInput, show
    from extender.translate.kinds import USAGE
    from extender.translate.usage import read_usage
    from extender.views.bill import KEYS, bill_csv, bill_document, bill_lines
    from extender.views.live import Live

    to = (last or datetime.now(UTC)).date()
    since = first.date() if first else to - timedelta(min(29, to.toordinal() - 1))
    keys = list(dict.fromkeys(filter(None, map(str.strip, by.lower().split(",")))))
    with bad_input_exits():
        for key in set(keys) - KEYS.keys():
            raise BadInput("", f"{show(key)} is not one of {', '.join(KEYS)}", "--by")
        if since > to:
            raise BadInput("", f"{since} is after {to}", "--from")
        objects = load(files) if files else Live(kubeconfig, context).objects([USAGE])
        records = [read_usage(raw) for raw in objects if raw["kind"] == USAGE.name]
    has_teams = any(spender.team for record in records for spender in record.rows)
    document = bill_document(records, keys or ["team" if has_teams else "namespace"], since, to)
    if output is BillFormat.csv:
        typer.echo(bill_csv(document), nl=False)
    else:
        emit(Format(output), document, bill_lines(document))
