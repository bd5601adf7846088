"""Object stores that lose replies, refuse in their own words, or lack the bucket."""

import json

import fsspec
import numpy as np
import pytest
import zarr
from fsspec.implementations.memory import MemoryFileSystem

import dharm
from dharm.errors import DharmError, InputError
from dharm.store import codes, locations, numbered
from dharm.store.home import Home
from dharm.store.staging import open_store


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(locations, "RETRY_PAUSES", (0, 0, 0))


@pytest.fixture
def lose_replies(bucket, monkeypatch):
    """From then on the server acts on each conditional write, but its first reply is lost."""
    from aiobotocore.httpsession import AIOHTTPSession
    from botocore.exceptions import ConnectionClosedError

    send, lost = AIOHTTPSession.send, set()

    async def lossy(session, request):
        reply = await send(session, request)
        if "If-None-Match" in request.headers and request.url not in lost:
            lost.add(request.url)
            await reply.content
            raise ConnectionClosedError(endpoint_url=request.url)
        return reply

    def lose_replies():
        monkeypatch.setattr(AIOHTTPSession, "send", lossy)
        monkeypatch.setattr("botocore.retryhandler.random.random", lambda: 0.0)
        return lost

    return lose_replies


def test_a_change_whose_reply_is_lost_is_made_once(bucket, lose_replies):
    home, lost = Home.create(f"{bucket}/home"), lose_replies()

    def promote(ledger):
        assert not ledger.promoted, "the change is being made again"
        ledger.promoted.append(1)

    home.change(promote)
    assert (home.ledger().promoted, len(lost)) == ([1], 1)


def test_a_corpus_is_made_and_grows_though_replies_are_lost(bucket, lose_replies):
    lost = lose_replies()
    dharm.ingest(np.eye(2), f"{bucket}/c")
    assert dharm.ingest(np.eye(2), f"{bucket}/c", append=True).documents == 4
    assert {f"{bucket[5:]}/c/zarr.json"} <= {url.split("/", 3)[3] for url in lost}


def test_a_rival_with_the_same_state_is_still_a_rival_after_a_lost_reply(bucket, lose_replies):
    assert numbered.create(bucket, 1, {"same": "bytes"})
    lost = lose_replies()
    assert not numbered.create(bucket, 1, {"same": "bytes"})
    assert lost


def test_a_bare_412_is_a_lost_race(bucket_on):
    folder = bucket_on("seaweed")
    assert numbered.create(folder, 1, {})
    system, path = locations.file_system(numbered.path_of(folder, 1))
    with pytest.raises(OSError) as refusal:
        system.pipe_file(path, b"", mode="create")
    assert "Condition" not in refusal.value.__cause__.response["Error"]
    assert not numbered.create(folder, 1, {})


def test_a_server_that_ignores_conditions_is_refused(bucket_on, monkeypatch):
    folder = bucket_on("moto")
    dharm.ingest(np.eye(2), f"{folder}/old")
    system = fsspec.filesystem("s3")
    before, write = system.find(folder), system.pipe_file
    monkeypatch.setattr(system, "pipe_file", lambda path, data, mode=None: write(path, data))
    for name, options in [("new", {}), ("old", {"append": True})]:
        with pytest.raises(InputError, match="ignores conditional writes"):
            dharm.ingest(np.eye(2), f"{folder}/{name}", **options)
    assert system.find(folder) == before


def test_a_missing_bucket_is_named(bucket_on, model, corpus):
    bucket_on("moto")
    for attempt in (
        lambda: dharm.ingest(np.eye(2), "s3://absent/corpus"),
        lambda: dharm.load("s3://absent/model"),
        lambda: dharm.report(model, "s3://absent/report.html"),
        lambda: dharm.export(corpus, "s3://absent/counts.npz", overwrite=True),
    ):
        with pytest.raises(InputError, match="the bucket absent does not exist"):
            attempt()


def test_a_missing_bucket_is_told_from_an_empty_one_and_is_not_created(bucket):
    system = fsspec.filesystem("s3")
    system.makedirs("empty", exist_ok=True)
    with pytest.raises(InputError, match="holds no model"):
        dharm.load("s3://empty/model")
    with pytest.raises(InputError, match="the bucket absent does not exist"):
        dharm.ingest(np.eye(2), "s3://absent/corpus")
    assert not system.exists("absent")


def test_outputs_with_the_signs_of_a_pattern_in_their_names(bucket, model, corpus):
    for name in ("a1", "a[1]", "a[1]"):
        dharm.transform(model, corpus, f"{bucket}/{name}.zarr", overwrite=True)
        dharm.export(corpus, f"{bucket}/{name}.npz", overwrite=True)
    assert len(locations.names_in(bucket)) == 8
    for name in ("a1", "a[1]"):
        assert len(locations.names_in(f"{bucket}/{name}.zarr")) == 2
        codes = zarr.open_array(f"{open_store(f'{bucket}/{name}.zarr', 'codes')}/codes", mode="r")
        assert len(codes[...]) == 1500


def test_an_upload_that_breaks_off_leaves_no_matrix_beside_other_words(
    bucket_on, corpus, monkeypatch
):
    folder = bucket_on("moto")
    dharm.export(corpus, f"{folder}/a.npz")
    system = fsspec.filesystem("s3")
    upload = system.put_file

    def only_the_words(source, path):
        if not path.endswith("vocab.txt"):
            raise ConnectionError("broken off")
        upload(source, path)

    monkeypatch.setattr(system, "put_file", only_the_words)
    with pytest.raises(DharmError, match="broken off"):
        dharm.export(corpus, f"{folder}/a.npz", overwrite=True)
    assert "a.npz" not in locations.names_in(folder)


def google(status, message):
    """What gcsfs raises for a reply."""
    reply = json.dumps({"error": {"code": status, "message": message}})
    return lambda: pytest.importorskip("gcsfs.retry").validate_response(status, reply, "b/o")


def raised(module, name):
    def fail():
        raise getattr(pytest.importorskip(module), name)("refused")

    return fail


@pytest.mark.parametrize(
    ("scheme", "fail"),
    [
        ("gs", google(401, "refused")),
        ("gs", google(403, "refused")),
        ("gs", google(400, "refused as invalid")),
        ("gs", google(503, "refused")),
        ("gs", raised("google.auth.exceptions", "RefreshError")),
        ("az", raised("azure.core.exceptions", "ClientAuthenticationError")),
        ("az", raised("azure.core.exceptions", "ServiceRequestError")),
        ("az", raised("azure.core.exceptions", "HttpResponseError")),
    ],
)
def test_other_clouds_errors_name_the_place(scheme, fail, cli, corpus, tmp_path, monkeypatch):
    class Refusing(MemoryFileSystem):
        """Stands in for the client, and opens no connection."""

        def refuse(self, *arguments, **options):
            fail()

        cat_file = exists = info = isfile = ls = pipe_file = put_file = refuse

    monkeypatch.setattr(fsspec, "url_to_fs", lambda url: (Refusing(), url.partition("://")[2]))
    place = f"{scheme}://bucket/place"
    for command in (
        ["topics", place],
        ["ingest", f"{place}.csv", "-o", tmp_path / "c"],
        ["export", corpus, "-o", f"{place}.npz"],
        ["export", corpus, "-o", f"{place}.npz", "--overwrite"],
    ):
        status, _, errors = cli(*command)
        assert status == 1, errors
        assert place in errors and "refused" in errors and "damaged" not in errors


@pytest.mark.parametrize("suffix", ["csv", "parquet", "zarr"])
def test_rows_are_taken_out_of_exported_codes(bucket_on, model, corpus, suffix):
    place = f"{bucket_on('moto')}/codes[1].{suffix}"
    dharm.transform(model, corpus, place)
    read = codes._zarr_rows if suffix == "zarr" else codes._table_rows

    def rows():
        return [row for part in read(place) for row in part.to_pylist()]

    first, *others = rows()
    codes.remove_codes(place, {first["id"]})
    assert rows() == others
    codes.remove_codes(place, {row["id"] for row in others})
    assert rows() == []
