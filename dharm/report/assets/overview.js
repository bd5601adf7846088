// The first screen: what was found, in plain words.

const HIGHLIGHTS = 5;

function writeHeader() {
  const documents = counted(model.documents, "document");
  const about = present([
    "Topic report",
    !document.title.includes(documents) && documents,
    model.version > 1 && `version ${model.version}`,
  ]);
  fill(byId("eyebrow"), about.join(" · "));
  const quoted = (topic) => el("a", { href: `#topic-${topic.id}` }, title(topic));
  const [largest] = bySize;
  const riser = topics[timeline?.rising[0]];
  const mostly = timeline?.strays ? "mostly " : "";
  fill(
    byId("lede"),
    "The documents ",
    timeline && `${mostly}run from ${span(0, -1, " to ")} and `,
    `fall into ${counted(topics.length, "topic")}. `,
    topics.length > 1 && [
      "The largest is ",
      quoted(largest),
      `, with ${percent(largest.share)} of the whole. `,
    ],
    riser &&
      (riser === largest
        ? "It has also grown most."
        : ["The one that has grown most is ", quoted(riser), "."]),
  );
}

function overview() {
  const trends = timeline ? present(Object.keys(VERDICTS).map(trendCard)) : [];
  const largest = bySize
    .slice(0, trends.length ? HIGHLIGHTS : 2 * HIGHLIGHTS)
    .map((topic) =>
      el(
        "li",
        {},
        topicLink(topic, trends.length ? 3 : 4),
        bar(topic.share / bySize[0].share, family(topic)),
        el("span", { class: "figure" }, percent(topic.share)),
      ),
    );
  const list = el("ol", { class: trends.length ? "rows" : "rows two-columns" }, largest);
  const kind = trends.length === 3 ? "cards pairs" : "cards";
  return [
    el("div", { class: kind }, card("Largest topics", list), trends),
    small(
      `A topic is a group of ${noun}s that occur together, and a document can be shared among several. `,
      timeline && howCompared(),
    ),
  ];
}

function trendCard(verdict) {
  const line = (k) => el("li", {}, topicLink(topics[k]), shiftOf(topics[k]));
  const found = timeline[verdict];
  const all = el("a", { class: "all", href: `#trend=${verdict}` }, `All ${number(found.length)}`);
  return (
    found.length > 0 &&
    card(
      [VERDICTS[verdict], found.length > HIGHLIGHTS && all],
      el("ol", { class: "rows" }, found.slice(0, HIGHLIGHTS).map(line)),
    )
  );
}
