"""The report of a large generated model: `python -m tests.benchmarks.report [--topics 500] …`.

By default it has 500 topics, a million words, 200,000 authors and 1,000 days, and takes 2.4 GB. The
times to load, click and search are medians in headless Chromium.
"""

import argparse
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from dharm.commands.report import report
from tests.report import chromium, generated

# Each gives the milliseconds from an action to the end of the next frame's painting.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
LOAD = f"async () => {{ {PAINTED}; return performance.now(); }}"
CLICK = f"""async (k) => {{
  const start = performance.now();
  const followed = new Promise((done) => addEventListener("hashchange", done));
  const click = new MouseEvent("click", {{ bubbles: true }});
  document.querySelector(`#map a[href="#topic-${{k}}"]`).dispatchEvent(click);
  await followed; {PAINTED};
  return performance.now() - start;
}}"""
SEARCH = f"""async (text) => {{
  const start = performance.now(), query = document.getElementById("query");
  query.value = text;
  query.dispatchEvent(new Event("input")); {PAINTED};
  return performance.now() - start;
}}"""


def build(model, output):
    started = time.perf_counter()
    report(model, output)
    print(f"build         {time.perf_counter() - started:.1f} s")
    tracemalloc.start()  # It slows Python down, so memory is measured in a run of its own.
    report(model, output, overwrite=True)
    print(f"memory        {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB beside the model")
    tracemalloc.stop()
    print(f"file          {output.stat().st_size / 1e6:.1f} MB")


def browse(output, topics):
    with chromium.launched() as browser:
        tab = browser.new_page(viewport=chromium.LAPTOP)
        troubles = chromium.watch(tab, output.as_uri())
        tab.goto(output.as_uri())
        print(f"load          {tab.evaluate(LOAD):.0f} ms")
        summarise("click", [tab.evaluate(CLICK, k) for k in range(min(topics, 20))])
        tab.locator("#query").scroll_into_view_if_needed()
        print(f"first search  {tab.evaluate(SEARCH, 'b'):.0f} ms")
        queries = ["a", "ba", "nothing like it", *map(generated.spelt, range(0, 17_000, 1000))]
        summarise("search", [tab.evaluate(SEARCH, query) for query in queries])
        assert not troubles, troubles


def summarise(action, times):
    print(f"{action:<13} {statistics.median(times):.0f} ms (median), {max(times):.0f} ms (worst)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"topics": 500, "words": 1_000_000, "authors": 200_000, "days": 1000}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = vars(parser.parse_args())
    print(", ".join(f"{size:,} {name}" for name, size in sizes.items()))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "report.html"
        build(generated.model(**sizes), output)
        browse(output, sizes["topics"])


if __name__ == "__main__":
    main()
