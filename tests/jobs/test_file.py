import pytest

from dharm.jobs.file import read_job
from dharm.parallel.placement import Placement

START = 'inputs = "in/*.csv"\nhome = "home"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('input = "x"\nhome = "h"', "unknown key 'input'; did you mean 'inputs'?"),
        (START + "[train]\ntopcs = 5", "unknown key 'topcs' in [train]; did you mean 'topics'?"),
        (START + "[trian]\ntopics = 5", "did you mean 'train'?"),
        (START + "topics = 5", "it belongs under [train]"),
        (START + "[train]\nwindow = 5", "it belongs under [retrain]"),
        ('inputs = "x"\n[train]\nhome = "h"', "`home` must say"),
        (START + "[train]\nmin_df = 0", "[train] min_df must be at least 1"),
        (START + '[train]\ntopics = "many"', "[train] topics must be a whole number"),
        (START + "[train]\nholdout = 0", "holdout must be above 0"),
        (START + '[retrain]\nwindow = "soon"', "[retrain] window must be"),
        (START + '[export]\ncodes = "codes.npy"', "{version}"),
        (START + "train = 5", "must be a table"),
        ('inputs = 5\nhome = "h"', "`inputs` must name files"),
        (START + "[train\n", "line 3"),
    ],
)
def test_a_mistake_is_named_and_makes_no_home(cli, tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    status, _, error = cli("run", tmp_path / "job.toml")
    assert (status, message in error, "job.toml" in error) == (2, True, True), error
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]


def test_paths_are_relative_to_the_file_and_keys_are_as_on_the_command_line(tmp_path):
    (tmp_path / "stop.txt").write_text("the")
    keys = '[ingest]\ntext = [2, 3]\nstop-words = "stop.txt"\n[train]\nworkers = 2\nperiod = 5'
    (tmp_path / "job.toml").write_text(START + keys, encoding="utf-8-sig")
    job = read_job(tmp_path / "job.toml", Placement())
    assert (job.inputs, job.home) == ((f"{tmp_path}/in/*.csv",), f"{tmp_path}/home")
    assert (job.ingest.text, job.ingest.stop_words) == (("2", "3"), f"{tmp_path}/stop.txt")
    assert (job.train.period, job.placement.workers, job.ingest_placement.workers) == ("5", 2, 2)
    assert read_job(tmp_path / "job.toml", Placement(workers=3)).placement.workers == 3


def test_a_home_never_takes_over_another_folder(cli, empty):
    (empty.folder / "home").mkdir()
    (empty.folder / "home/notes.txt").write_text("mine")
    status, _, error = cli("run", empty.file)
    assert (status, "is not a dharm home" in error) == (2, True)
