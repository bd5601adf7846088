// The sections below the map. Each gives null where the model has nothing for it.

// The tree's branches fold, and those at its root have the colours of the map.
function tree() {
  if (topics.length < 4) return null;
  const amount = (share) => el("span", { class: "figure" }, percent(share));
  const leaf = (k) => el("li", { class: "leaf" }, topicLink(topics[k]), amount(topics[k].share));
  function branch({ label, share, topics: own, branches }, depth) {
    if (own.length === 1) return leaf(own[0]);
    const heading = el(
      "summary",
      { title: counted(own.length, "topic") },
      el("span", { class: "clip" }, wordList(label)),
      amount(share),
    );
    const below = branches.length ? branches.map((one) => branch(one, depth + 1)) : own.map(leaf);
    const isOpen = depth === 0 || topics.length <= 60;
    return el("li", {}, el("details", isOpen ? { open: "" } : {}, heading, el("ul", {}, below)));
  }
  const roots = model.tree.map((one) =>
    el("ul", { class: `tree ${family(topics[one.topics[0]])}` }, branch(one, 0)),
  );
  return [
    el("h2", {}, "Tree of topics"),
    note(
      "Alike topics form groups, and alike groups larger ones. ",
      el("span", { class: "on-screen" }, "Choose a group to open or close it."),
    ),
    el("div", { class: "trees" }, roots),
  ];
}

const overTime = () => (mainTimeline ? model.timelines.map(timelineSection) : null);

function timelineSection(timeline) {
  const views = [
    ["Rising", timeline.rising],
    ["Falling", timeline.falling],
    ["Largest", bySize.map((topic) => topic.place)],
  ].filter(([, ids]) => ids.length > 0);
  const shown = el("div");
  const buttons = views.map(([name], k) =>
    el("button", { type: "button", onclick: () => show(k) }, name),
  );
  const panel = (k) => el("div", {}, topicLink(topics[k]), shareChart(timeline, topics[k]));
  function show(chosen) {
    buttons.forEach((button, k) => button.setAttribute("aria-pressed", k === chosen));
    const grid = el("div", { class: "multiples" });
    fill(shown, grid, paged(grid, views[chosen][1], panel, 8, 24));
  }
  show(0);
  const { unit, joined, thin } = timeline;
  const point = joined > 1 ? `${joined} ${unit}s` : unit;
  const volume = timeChart(timeline, timeline.documents, {
    tick: new Intl.NumberFormat("en", { notation: "compact" }).format,
    amount: (count) => counted(count, "document"),
    label: "Documents over time",
    kind: "volume",
  });
  return [
    el("h2", {}, "Topics over time", model.timelines.length > 1 && [": ", isolated(timeline.name)]),
    note(
      `Each topic’s share of the documents, with a point for every ${point}. Each chart has its own scale. `,
      views.length === 1 && "No topic rose or fell by more than chance would explain.",
    ),
    views.length > 1 &&
      el("div", { class: "tabs", role: "group", "aria-label": "Topics to show" }, buttons),
    shown,
    card(`Documents every ${point}`, volume),
    thin.periods > 0 &&
      small(
        `Left out as too thin to give shares: ${counted(thin.periods, unit)}, with ${counted(thin.documents, "document")} in all.`,
      ),
  ];
}

const byAttribute = () => (model.attributes.length ? model.attributes.map(attributeSection) : null);

function attributeSection(attribute) {
  const { name, values } = attribute;
  const shown = el("div");
  let keys = null;
  const draw = (k) =>
    row(isolated(values[k]), number(attribute.documents[k]), mixture(attribute.topics[k]));
  function show(query) {
    const found = query ? matches((keys ??= values.map(folded)), query) : [...values.keys()];
    const results = table("mixtures", [isolated(name), "Documents", "Leading topics"], []);
    const more = paged(results.tBodies[0], found, draw, values.length <= 12 ? 12 : 8, 50);
    fill(shown, found.length ? [results, more] : small("Nothing here matches."));
  }
  show("");
  const filter = el("input", {
    type: "search",
    dir: "auto",
    placeholder: "Filter",
    "aria-label": `Filter by ${name}`,
    oninput: () => show(folded(filter.value)),
  });
  const extent =
    values.length < attribute.total
      ? `This page holds the commonest ${number(values.length)} of ${counted(attribute.total, "value")}.`
      : `${counted(attribute.total, "value")}, the commonest first.`;
  return el(
    "div",
    { class: "attribute" },
    el("h2", {}, "Topics by ", isolated(name)),
    el("div", { class: "beside" }, note(extent), values.length > 12 && filter),
    shown,
  );
}

// Every row is in the page, so that all are printed; the screen folds the later ones away.
function allTopics() {
  const FOLD = 15;
  const isMeasured = topics[0].stability !== null;
  const line = (topic) =>
    row(
      el(
        "a",
        { class: "topic-link", href: `#topic-${topic.id}` },
        badge(topic),
        el(
          "span",
          {},
          topic.name && el("b", {}, isolated(topic.name), " "),
          wordList(topic.words.slice(0, 10).map(([word]) => word)),
        ),
      ),
      mainTimeline && sparkline(mainTimeline, topic),
      isMeasured && el("span", { class: "figure" }, stability(topic)),
      [
        bar(topic.share / bySize[0].share, family(topic)),
        el("span", { class: "figure" }, percent(topic.share)),
      ],
    );
  const headings = ["Topic", mainTimeline && "Over time", isMeasured && "Stability", "Share"];
  const rows = bySize.map(line);
  const later = rows.length > FOLD + 5 ? rows.slice(FOLD) : [];
  for (const hidden of later) hidden.classList.add("folded");
  function unfold(event) {
    for (const hidden of later) hidden.classList.remove("folded");
    later[0].querySelector("a").focus({ preventScroll: true });
    event.target.remove();
  }
  return [
    el("h2", {}, "All topics"),
    isMeasured &&
      note(
        "Stability, from 0 to 1, says how well a topic comes back when other samples of the documents are sorted afresh. Rely less on one that is below 0.5.",
      ),
    table("listing", headings, rows),
    later.length > 0 &&
      el(
        "button",
        { type: "button", class: "more", onclick: unfold },
        `Show all ${number(rows.length)}`,
      ),
  ];
}

function training() {
  const { curve: points, documents, held_out: heldOut, steps, gain } = model.training;
  if (!(points?.length > 1)) return null;
  const [first, last] = [points[0].step, points.at(-1).step];
  const chart = lineChart({
    at: points.map(({ step }) => (step - first) / (last - first)),
    values: points.map((point) => point.gain),
    tick: (value) => String(Number(value.toPrecision(3))),
    ends: [`Step ${number(first)}`, `Step ${number(last)}`],
    describe: (k) => `Step ${number(points[k].step)}: ${points[k].gain.toFixed(3)}`,
    label: "Held-out gain during training",
    kind: "volume",
  });
  const verdict =
    gain > 0
      ? `it finds the ${noun}s of the other half ${Math.exp(gain).toFixed(2)} times as likely, on average, as their frequencies alone would make them.`
      : `it predicts the other half no better than the ${noun}s’ frequencies alone do, so read its topics with care.`;
  const account = el(
    "div",
    { class: "prose" },
    el(
      "p",
      {},
      `The model learnt from ${counted(documents, "document")} and ${counted(index.total, `different ${noun}`)} in ${counted(steps, "step")}. Shares and counts on this page are of those documents.`,
    ),
    gain !== null &&
      el(
        "p",
        {},
        `Another ${number(heldOut)} were held out as a test. Shown half of such a document, ${verdict}`,
      ),
  );
  const figure = card(
    `Held-out gain, in nats a ${noun}`,
    chart,
    small("Higher is better. A curve that levels off has little more to learn."),
  );
  return [el("h2", {}, "How training went"), el("div", { class: "cards" }, account, figure)];
}
