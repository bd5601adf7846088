"""What the commands of a scheduled job return, as text for a terminal."""

from collections.abc import Iterator

from dharm.cli import printing
from dharm.facts import Facts
from dharm.jobs.summary import change_lines, version_lines

HELD_BACK = 3
LISTED_FILES = 3


def exit_status(result: Facts) -> int:
    """What a round tells the scheduler that ran it."""
    if result["outcome"] == "held back" or any(b["state"] == "aside" for b in result["batches"]):
        return HELD_BACK
    return 2 if result["unreadable"] else 0


def outcome(result: Facts) -> None:
    printing.lines(_round_lines(result))


def batches(found: list[Facts]) -> None:
    printing.lines(_batch_lines(found))


def versions(found: list[Facts]) -> None:
    printing.lines(_version_lines(found))


def changes(found: Facts) -> None:
    title = f"from version {found['previous']} to version {found['version']}"
    printing.lines([title, *change_lines(found)])


def _round_lines(result: Facts) -> Iterator[str]:
    if result["outcome"] == "dry run":
        yield from _preview_lines(result)
    elif result["version"]:
        yield from version_lines(result["version"], result["changes"])
    if result["aside"]:
        yield from [""] if result["version"] else []
        yield "Set aside, until `dharm accept` or `dharm drop`"
        yield from _batch_lines(result["aside"])


def _preview_lines(result: Facts) -> Iterator[str]:
    for file in result["files"]:
        yield f"would read {file['file']}" + (", which has changed" if file["changed"] else "")
    yield from (f"would leave {name}, which is being written" for name in result["unfinished"])
    yield from (f"would take in batch {batch['batch']}" for batch in result["batches"])
    if not result["trains"]:
        yield "would only refresh the exports" if result["exports"] else "would do nothing"
    elif result["live"]:
        yield f"would train a candidate, and judge it against version {result['live']}"
    else:
        yield "would train the first version"


def _batch_lines(batches: list[Facts]) -> Iterator[str]:
    yield f"{'batch':>5}  {'state':<8}{'documents':>10}{'new':>10}  files"
    for batch in batches:
        files, more = batch["files"][:LISTED_FILES], len(batch["files"]) - LISTED_FILES
        names = ", ".join(files) + (f" and {more:,} more" if more > 0 else "")
        counts = f"{batch['documents']:>10,}{batch['new']:>10,}"
        yield f"{batch['batch']:>5}  {batch['state']:<8}{counts}  {names}"
        if batch["reason"]:
            yield f"{'':>7}because {batch['reason']}"


def _version_lines(entries: list[Facts]) -> Iterator[str]:
    yield f"{'version':>7}  {'made (UTC)':<17}{'documents':>11}{'added':>10}{'topics':>7}  status"
    for entry in entries:
        data, made = entry["data"], entry["time"][:16].replace("T", " ")
        status = "live" if entry["live"] else entry["status"]
        status += ", pinned" if entry["pinned"] else ""
        status += ", pruned" if entry["path"] is None and status != "failed" else ""
        counts = f"{data['documents']:>11,}{data['added']:>10,}{entry.get('topics', ''):>7}"
        yield f"{entry['version']:>7}  {made:<17}{counts}  {status}"
        yield from (f"{'':>9}held back because {reason}" for reason in entry["reasons"])
