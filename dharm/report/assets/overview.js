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
  const riser = topics[mainTimeline?.rising[0]];
  const mostly = mainTimeline?.thin.periods ? "mostly " : "";
  fill(
    byId("lede"),
    "The documents ",
    mainTimeline && `${mostly}run from ${span(mainTimeline, 0, -1, " to ")} and `,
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
  const trends = mainTimeline
    ? present([
        trendCard("Rising", mainTimeline.rising),
        trendCard("Falling", mainTimeline.falling),
      ])
    : [];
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
  return [
    el("div", { class: "cards" }, card("Largest topics", list), trends),
    small(
      `A topic is a group of ${noun}s that occur together, and a document can be shared among several. `,
      trends.length > 0 && `Rising and falling compare ${halves(mainTimeline)}.`,
    ),
  ];
}

const halves = (timeline) =>
  `${span(timeline, 0, timeline.split - 1)} with ${span(timeline, timeline.split, -1)}`;

function trendCard(heading, ids) {
  const line = (k) =>
    el("li", {}, topicLink(topics[k]), shift(mainTimeline.before[k], mainTimeline.after[k]));
  return (
    ids.length > 0 && card(heading, el("ol", { class: "rows" }, ids.slice(0, HIGHLIGHTS).map(line)))
  );
}
