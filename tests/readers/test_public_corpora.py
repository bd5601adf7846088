"""Other people's files, unchanged, give the totals that their sources state."""

import pytest

from dharm.errors import InputError
from tests.readers.reading import bags, counted, opened, terms

# Documents, and where they are stated, distinct words and tokens.
TOTALS = {
    "gensim/lee_background.cor": (300,),
    "gensim/test_mmcorpus_with_index.mm": (9, 12, 29),
    **{
        f"gensim/testcorpus.{suffix}": (9, 12, 29)
        for suffix in ("blei", "low", "mallet", "mm", "svmlight", "uci")
    },
    "ldac_ap/ap.dat": (2246, 10473, 435838),
    "ldac_reuters/reuters.ldac": (395, 4258, 84010),
    **{
        f"mallet/stackexchange/{kind}/{part}.{kind}": (200,)
        for kind in ("tsv", "svmlight")
        for part in ("training", "testing")
    },
    "mallet/web/en": (12,),
    "mallet/web/de": (12,),
    "vw_bigartm/vw_data.txt": (2, 2, 8),
    "vw_lenta/vw.txt": (1100,),
}


@pytest.fixture
def formats(data):
    return data / "formats"


def totals(found):
    return len(found), len(set().union(*found)), sum(sum(bag.values()) for bag in found)


@pytest.mark.parametrize("name", TOTALS)
def test_totals(formats, name):
    assert totals(bags(formats / name))[: len(TOTALS[name])] == TOTALS[name]


def test_kos_has_a_stray_line_in_its_vocabulary(formats, caplog):
    source = opened(formats / "uci_kos")
    assert "6,906 columns, but the vocabulary has 6,907 words" in caplog.text
    assert len(source.vocabulary) == 6906
    found = [bag for _, bag in counted(source)]
    assert (*totals(found), sum(map(len, found))) == (3430, 6906, 467714, 353160)


def test_ag_news_has_no_header(formats):
    path = formats / "ag_news_csv/test.csv"
    with pytest.raises(InputError, match=r"no header.*--text 3$"):
        bags(path)
    labels = [label for (label,) in terms(path, "1", text=["2", "3"], category="1")]
    assert len(labels) == 7600 and set(labels) == set("1234")


def test_news_articles(formats):
    found = bags(formats / "newsarticles_csv/NewsArticles.csv", min_length=1, stop_words="none")
    assert len(found) == 3824 and 36 <= found.count({}) <= 41


@pytest.mark.parametrize("kind", ["tsv", "svmlight"])
def test_mallets_labels(formats, kind):
    labels = terms(formats / "mallet/stackexchange" / kind, "label")
    assert len(labels) == 400 and {label for (label,) in labels} == {"physics", "stats"}


def test_lentas_modalities(formats):
    source = opened(formats / "vw_lenta")
    assert [field.name for field in source.schema.fields] == ["text", "ngramms"]
    name, phrases = counted(source, "ngramms")[0]
    assert name == "808" and phrases["музыкальный_фестиваль"] == 1


@pytest.mark.parametrize("name", ["vw_transaction_data.txt", "vw_transaction_data_extended.txt"])
def test_transaction_files_are_refused_by_name(formats, name):
    with pytest.raises(InputError, match="BigARTM's transaction files"):
        bags(formats / "vw_bigartm" / name)


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2"])
def test_gensims_matrix_with_a_wrong_header_is_refused(formats, suffix):
    with pytest.raises(InputError, match="promises 28 entries, but the file has 22"):
        bags(formats / f"gensim/test_mmcorpus_no_index.mm{suffix}")
