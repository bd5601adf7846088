// The chosen topic: its words beside the map, and the rest below.

function showTopic(topic) {
  markOnMap(topic);
  const focused = byId("topic").contains(document.activeElement) && document.activeElement.id;
  byId("topic").className = byId("topic-more").className = family(topic);
  fill(byId("topic"), topicHeading(topic), wordBars(topic));
  const isShown = ({ name }) => topic.languages.length > 0 && name.toLowerCase() === "language";
  const context = present([
    timeline && card("Share over time", verdictLine(topic), shareChart(topic)),
    model.attributes.map((one) => !isShown(one) && topicByAttribute(topic, one)),
    topic.near.length > 0 &&
      card(
        "Similar topics",
        el(
          "ul",
          { class: "rows" },
          topic.near.map((k) => el("li", {}, topicLink(topics[k]))),
        ),
      ),
  ]);
  fill(
    byId("topic-more"),
    languages(topic),
    examples(topic),
    context.length > 0 && el("div", { class: "cards" }, context),
  );
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function topicHeading(topic) {
  const turn = (id, by, label, sign) => {
    const to = topics[(topic.place + by + topics.length) % topics.length].id;
    return el("a", { id, href: `#topic-${to}`, "aria-label": label }, sign);
  };
  const turns = [turn("previous", -1, "Previous topic", "‹"), turn("next", 1, "Next topic", "›")];
  return [
    el(
      "div",
      { class: "topic-head" },
      el("p", { class: "eyebrow" }, `Topic ${topic.id} · ${percent(topic.share)} of documents`),
      topics.length > 1 && el("span", { class: "buttons" }, turns),
    ),
    el("h3", { id: "topic-title" }, title(topic)),
    topic.stability !== null &&
      small(topic.name && [wordList(topic.label), " · "], `Stability ${stability(topic)}`),
    topic.trivial && small("Training has shrunk this topic to nearly nothing."),
  ];
}

// Bars leave one axis on one scale: to the right for a topic's words, to the left for those it shuns.
function wordBars(topic) {
  const scores = [...topic.words, ...topic.negative].map(([, score]) => score);
  const AXIS = 0.4;
  const scale = 1 / Math.max(Math.max(...scores) / (1 - AXIS), -Math.min(...scores) / AXIS, 1e-12);
  function line([word, score]) {
    const href = `#word=${encodeURIComponent(word)}`;
    const link = el("a", { href, class: "clip", title: word }, isolated(word));
    const length = scale * (score < 0 ? -score / AXIS : score / (1 - AXIS));
    const drawn = bar(length);
    drawn.title = String(score);
    return el("li", { class: score < 0 ? "against" : "for" }, link, drawn);
  }
  const [high, low] = model.rawWeights
    ? ["Highest weights", "Lowest weights"]
    : [`The ${noun}s that mark it`, `Common ${noun}s that it avoids`];
  return [
    el("h4", {}, high),
    el("ol", { class: "signed", id: "words" }, topic.words.map(line)),
    topic.negative.length > 0 && [
      el("h4", {}, low),
      el("ol", { class: "signed", id: "negative" }, topic.negative.map(line)),
    ],
  ];
}

function languages(topic) {
  const line = ({ language, share, words }) =>
    el(
      "li",
      {},
      el("span", { class: "clip", title: language }, isolated(language)),
      el("span", { class: "figure" }, percent(share)),
      el("span", {}, wordList(words.slice(0, 8))),
    );
  return (
    topic.languages.length > 0 &&
    card("In each language", el("ul", { id: "languages" }, topic.languages.map(line)))
  );
}

function examples(topic) {
  const quoted = ({ id, snippet }) =>
    el(
      "li",
      {},
      snippet && el("p", { dir: "auto" }, snippet),
      el("p", { class: "small clip", title: id }, "Document ", isolated(id)),
    );
  return (
    topic.examples.length > 0 &&
    card("Typical documents", el("ol", { class: "examples" }, topic.examples.map(quoted)))
  );
}

function topicByAttribute(topic, attribute) {
  const values = attribute.byTopic[topic.place];
  const filterLink = (value) => `#${written([`in.${attribute.name}`, value])}`;
  const line = ([value, documents]) =>
    el(
      "li",
      {},
      el("a", { href: filterLink(value), class: "clip", title: value }, isolated(value)),
      bar(documents / values[0][1]),
      el("span", { class: "figure" }, number(documents)),
    );
  return (
    values.length > 0 &&
    card(["Documents by ", isolated(attribute.name)], el("ol", { class: "rows" }, values.map(line)))
  );
}
