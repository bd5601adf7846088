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
    const below = () =>
      branches.length ? branches.map((one) => branch(one, depth + 1)) : own.map(leaf);
    const isOpen = depth === 0 || topics.length <= 60;
    const list = el("ul", {}, (isOpen || !isCrowded) && below());
    const ontoggle = () => list.firstChild || fill(list, below());
    return el("li", {}, el("details", { ontoggle, ...(isOpen && { open: "" }) }, heading, list));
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

const byAttribute = () => (model.attributes.length ? model.attributes.map(attributeSection) : null);

function attributeSection(attribute) {
  const { name, values } = attribute;
  const shown = el("div");
  function show(query) {
    const found = query.trim() ? attribute.known.find(query) : [...values.keys()];
    const first = values.length <= 24 ? 24 : 8;
    fill(shown, valueRows(attribute, found, first) || small("Nothing here matches."));
  }
  const filter = el("input", {
    type: "search",
    dir: "auto",
    placeholder: "Filter",
    "aria-label": `Filter by ${name}`,
  });
  const extent =
    values.length < attribute.total
      ? `This page holds the commonest ${number(values.length)} of ${counted(attribute.total, "value")}.`
      : `${counted(attribute.total, "value")}, the commonest first.`;
  const section = el(
    "div",
    { class: "attribute" },
    el("h2", {}, "Topics by ", isolated(name)),
    el("div", { class: "beside" }, note(extent), filter),
    shown,
  );
  typedChoice(`in.${name}`, filter, show, section);
  return section;
}

// Up to a page of rows is built, so that they are printed; the screen folds the later ones away.
function allTopics() {
  const [FOLD, PAGE] = [15, 500];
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
          wordList(bestWords(topic).slice(0, 10)),
        ),
      ),
      timeline && sparkline(topic),
      isMeasured && el("span", { class: "figure" }, stability(topic)),
      [
        bar(topic.share / bySize[0].share, family(topic)),
        el("span", { class: "figure" }, percent(topic.share)),
      ],
    );
  const headings = ["Topic", timeline && "Over time", isMeasured && "Stability", "Share"];
  const rows = bySize.slice(0, PAGE).map(line);
  let shown = rows.length > FOLD + 5 ? FOLD : rows.length;
  for (const hidden of rows.slice(shown)) hidden.classList.add("folded");
  function unfold(event) {
    const added = shown === rows.length ? bySize.slice(shown, shown + PAGE).map(line) : [];
    rows.at(-1).after(...added);
    rows.push(...added);
    for (const hidden of rows.slice(shown)) hidden.classList.remove("folded");
    rows[shown].querySelector("a").focus({ preventScroll: true });
    shown = rows.length;
    if (shown === topics.length) event.target.remove();
  }
  return [
    el("h2", {}, "All topics"),
    isMeasured &&
      note(
        "Stability, from 0 to 1, says how well a topic comes back when other samples of the documents are sorted afresh. Rely less on one that is below 0.5.",
      ),
    table("listing", headings, rows),
    shown < topics.length &&
      el(
        "button",
        { type: "button", class: "more", onclick: unfold },
        topics.length > PAGE ? "Show more" : `Show all ${number(rows.length)}`,
      ),
  ];
}

function training() {
  const { curve: points, documents, held_out: heldOut, steps, gain } = model.training;
  if (!(points?.length > 1)) return null;
  const [first, last] = [points[0].step, points.at(-1).step];
  const at = points.map(({ step }) => (step - first) / (last - first));
  const line = (height) => points.map((point, k) => spot(at[k], height(point.gain)));
  const gains = chart({
    at,
    values: points.map((point) => point.gain),
    marks: (height) => shape("polyline", "line", line(height)),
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
      `The model learnt from ${counted(documents, "document")} and ${counted(index.total, `different ${noun}`)} in ${counted(steps, "step")}. Sizes and counts of topics are of those documents.`,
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
    gains,
    small("Higher is better. A curve that levels off has little more to learn."),
  );
  return [el("h2", {}, "How training went"), el("div", { class: "cards" }, account, figure)];
}
