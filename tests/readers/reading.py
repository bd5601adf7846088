"""Read input as ingest would, without storing it, and make files of the binary formats."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from dharm.corpus.sources import open_for_ingest
from dharm.readers.compression import COMPRESSORS
from dharm.readers.settings import IngestSettings


def opened(inputs, **options):
    return open_for_ingest(inputs, IngestSettings(**options))


def counted(source, field="text"):
    """Each document's id, and its terms with their counts."""
    found = []
    for piece in source:
        documents = piece.load()
        counts = documents.fields[field]
        pairs = [
            *zip(counts.terms.take(counts.indices).to_pylist(), counts.data.tolist(), strict=True)
        ]
        spans = zip(documents.ids.to_pylist(), counts.indptr, counts.indptr[1:], strict=False)
        found += [(name, dict(pairs[start:stop])) for name, start, stop in spans]
    return found


def bags(inputs, field="text", **options):
    return [bag for _, bag in counted(opened(inputs, **options), field)]


def rows(inputs, field="text", **options):
    """Each document's id and terms."""
    return [(name, list(bag)) for name, bag in counted(opened(inputs, **options), field)]


def terms(inputs, field="text", **options):
    return [some for _, some in rows(inputs, field, **options)]


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def compressed(suffix, *blocks):
    with COMPRESSORS[suffix](file := io.BytesIO()) as stream:
        for block in blocks:
            stream.write(block)
    return file.getvalue()
