"""The examples that end each command's help."""

EXAMPLES = {
    "dharm": [
        "demo",
        "train news.csv -o model --topics 30",
        "topics model",
        'search model news.csv "rising sea levels"',
        "report model -o report.html",
        "transform model more.csv -o codes.parquet",
        "run news.toml",
        "train --help",
    ],
    "demo": ["demo", "demo -o model"],
    "ingest": [
        "ingest news.jsonl -o corpus",
        "ingest 'exports/*.csv' -o corpus --text title --text body --category section --time date",
        "ingest today.csv -o corpus --append",
    ],
    "train": [
        "train news.csv -o model --topics 30",
        "train news.csv -o model --text title --text body --category section --predict section",
        "train corpus -o model --scheduler head:8786 --resume",
    ],
    "topics": ["topics model --words 15", "topics model --groups 8", "topics model --json"],
    "edit": [
        "edit model -o model2 --merge 3,7 --hide 12",
        'edit model corpus -o model2 --split "Ice hockey"',
        "edit model corpus -o model2 --topics 80",
        "edit news --merge 3,7",
    ],
    "profile": ['profile model authors "Ada Lovelace"', "profile model date --json"],
    "assign": [
        "assign model more.csv -o topics.csv --keep title --keep date",
        "assign model corpus -o topics.parquet --top 3",
        "assign news -o topics.csv",
    ],
    "transform": [
        "transform model corpus -o codes.npy",
        "transform model more.csv -o shares.csv --kind shares",
    ],
    "predict": [
        "predict model more.csv --field section -o sections.csv",
        "predict model corpus --field authors --top 5 -o authors.parquet",
    ],
    "search": [
        'search model news.csv "rising sea levels"',
        "search model corpus --like 1042 --top 20 --index corpus.index",
        "search model corpus Okonkwo --match words",
        "search model corpus --topic 7 --where section=sport --json",
        "search model --word election",
    ],
    "evaluate": ["evaluate model later.csv", "evaluate model test --index corpus --by section"],
    "trends": [
        "trends model corpus --plot trends.png",
        "trends model corpus --where section=sport --period quarter --json",
        "trends model news.csv --time date --category source",
        "trends news --by section",
    ],
    "report": ["report model -o report.html --title 'News, spring'"],
    "export": ["export corpus -o counts.mtx", "export corpus -o authors.npz --field authors"],
    "name": ['name model 7 "Ice hockey"'],
    "run": ["run news.toml --dry-run", "run news.toml --scheduler head:8786"],
    "versions": ["versions news"],
    "compare": ["compare news", "compare news 3 7 --json"],
    "promote": ["promote news 8"],
    "rollback": ["rollback news"],
    "prune": ["prune news --keep 10"],
    "pin": ["pin news 7"],
    "unpin": ["unpin news 7"],
    "batches": ["batches news"],
    "accept": ["accept news 12"],
    "drop": ["drop news 12"],
    "delete": ["delete news 1047 1048", "delete corpus --ids withdrawn.txt"],
    "compact": ["compact news", "compact corpus --workers 8"],
    "info": ["info corpus", "info model --json"],
    "completion": [
        "completion bash > ~/.local/share/bash-completion/completions/dharm",
        'completion zsh > "${fpath[1]}/_dharm"',
        "completion fish > ~/.config/fish/completions/dharm.fish",
    ],
}


def epilog(command: str) -> str | None:
    lines = [f"  dharm {example}" for example in EXAMPLES.get(command, ())]
    return "\n".join(["examples:", *lines]) if lines else None
