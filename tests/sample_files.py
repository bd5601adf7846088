"""The input files that an example names, made from planted documents in the current folder.

A file's name decides its format. A table has the columns that the manual's examples use, and any
others that the command names. A `corpus` or `model` that no example has made comes from news.csv.
"""

import ast
import gzip
import itertools
import json
import os
import re
import zlib
from pathlib import Path

import pandas as pd
import scipy.io
import scipy.sparse

import dharm
from tests import planted, tiny_embedder

DOCUMENTS = 300
# Examples ask for these words, so they take the place of the commonest of each planted topic.
REAL_WORDS = ["rising sea levels", "puck goalie hockey", "orbit shuttle rocket", "election climate"]
SPELLING = {
    planted.WORDS[topic * planted.WORDS_PER_TOPIC + rank]: word
    for topic, words in enumerate(REAL_WORDS)
    for rank, word in enumerate(words.split())
}
WORDS = [SPELLING.get(word, word) for word in planted.WORDS]
COLUMN_OPTIONS = {
    "--text": "text",
    "--id": "id",
    "--category": "section",
    "--tags": "authors",
    "--time": "date",
    "--vectors": "embedding",
}


def make_for_command(words):
    pairs = list(itertools.pairwise(words))
    columns = {name: COLUMN_OPTIONS[flag] for flag, name in pairs if flag in COLUMN_OPTIONS}
    for before, word in pairs:
        if before in ("--vocab", "--stop-words") and word.endswith(".txt"):
            write_lines(Path(word), WORDS if before == "--vocab" else WORDS[-3:])
        elif before == "--embed":  # A folder of that name is taken in place of a download.
            tiny_embedder.build(Path(word))
        elif before not in ("-o", "--log") and not (words[0] == "mv" and word == words[-1]):
            make(word, columns)


def make_for_python(block):
    for node in ast.walk(ast.parse(block)):
        if isinstance(node, ast.Call):
            # Only a first argument is surely an input, or a second one that follows a model.
            names = [str(one.value) for one in node.args[:2] if isinstance(one, ast.Constant)]
            for name in names if "model" in names[:1] else names[:1]:
                if name not in STORES or not writes(block, name):
                    make(name, {})


def writes(block, name):
    return re.search(rf'\b(save\(|(ingest|train)\([^)]*, (output=)?)"{name}"', block)


def make(name, columns):
    """Does nothing if `name` exists, or is not that of an input."""
    if name in STORES and not Path(name).exists():
        make("news.csv", {})
        STORES[name]("news.csv", name, category="section", tags="authors", time="date")
    path = Path(name.replace("*", "part") + ("part.jsonl" if name.endswith("/") else ""))
    plain = path.with_suffix("") if path.suffix == ".gz" else path
    writer = WRITERS.get(".uci" if plain.name.startswith("docword.") else plain.suffix)
    if not writer or path.exists() or Path(name).exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    writer(plain, table(name, columns))
    if plain != path:
        path.write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()
    os.utime(path, (1e9, 1e9))  # A job waits for a file that has only just been written.


def table(name, columns):
    """Each name has other documents and other ids. Only the first table has the ids from 1000."""
    frame = pd.DataFrame(planted.records(DOCUMENTS, seed=zlib.crc32(name.encode())))
    earlier = sum(path.is_file() for path in Path().rglob("*") if path.suffix in TABLES)
    frame["id"] = [str(1000 + 10_000 * earlier + 7 * row) for row in range(DOCUMENTS)]
    if "embedding" in columns.values():
        frame["embedding"] = [tiny_embedder.vector(text).tolist() for text in frame["text"]]
    frame["text"] = [" ".join(SPELLING.get(w, w) for w in text.split()) for text in frame["text"]]
    frame["title"] = [" ".join(text.split()[:3]) for text in frame["text"]]
    frame["body"] = frame["text"]
    frame["section"] = frame["label"]
    frame["authors"] = frame["authors"].str.join("; ").str.replace("Author 0a", "Ada Lovelace")
    named = {new: frame[old] for new, old in columns.items() if new not in frame}
    return frame.assign(**{new: values for new, values in named.items() if not new.isdigit()})


def matrix(frame):
    rows = [[text.count(word) for word in WORDS] for text in frame["text"].str.split()]
    return scipy.sparse.csr_array(rows)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_uci(path, frame):
    counts = matrix(frame).tocoo()
    entries = zip(counts.row + 1, counts.col + 1, counts.data, strict=True)
    write_lines(path, [*counts.shape, counts.nnz, *(f"{d} {w} {n}" for d, w, n in entries)])
    write_lines(path.with_name(path.name.replace("docword", "vocab")), WORDS)


def write_ldac(path, frame):
    bags = [[f"{w}:{n}" for w, n in enumerate(row) if n] for row in matrix(frame).toarray()]
    write_lines(path, (f"{len(bag)} {' '.join(bag)}" for bag in bags))


def write_rows(pattern):
    def write(path, frame):
        frame["section"] = frame["section"].str.replace(" ", "_")
        write_lines(path, (pattern.format(**row) for row in frame.to_dict("records")))

    return write


STORES = {"corpus": dharm.ingest, "model": dharm.train}
TABLES = {
    ".csv": lambda path, frame: frame.to_csv(path, index=False),
    ".jsonl": lambda path, frame: write_lines(path, map(json.dumps, frame.to_dict("records"))),
    ".parquet": lambda path, frame: frame.to_parquet(path),
    ".xlsx": lambda path, frame: frame.to_excel(path, index=False),
}
WRITERS = TABLES | {
    ".npz": lambda path, frame: scipy.sparse.save_npz(path, matrix(frame)),
    ".mtx": lambda path, frame: scipy.io.mmwrite(path, matrix(frame)),
    ".uci": write_uci,
    ".dat": write_ldac,
    ".txt": write_rows("{text}"),
    ".mallet": write_rows("{id} {section} {text}"),
    ".vw": write_rows("doc{id} {text} |section {section}"),
}
