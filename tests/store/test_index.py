import shutil

import dharm
from dharm.store.index import Index
from tests import planted


def test_an_index_on_an_object_store_keeps_up(bucket_on, model, corpus, new_texts, tmp_path):
    location, query = f"{bucket_on('moto')}/index", planted.WORDS[0]
    grown = dharm.ingest(new_texts, shutil.copytree(corpus, tmp_path / "corpus"), append=True)
    for stored, tables in ((corpus, 2), (grown, 4), (grown, 4), (corpus, 2)):
        hits = dharm.search(model, stored, query, index=location)
        assert hits == dharm.search(model, stored, query)
        assert len(Index.find(location).tables()) == tables
