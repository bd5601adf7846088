// Topics over time. Every figure and verdict comes from the code of `dharm trends`.

const VERDICTS = { rising: "Rising", falling: "Falling", mix: "Only the mix" };
const SURE = 95; // The intervals' confidence, in per cent.

// Each period has a slot of one width, and an empty one keeps its slot.
const slots = timeline && timeline.places.at(-1) + 1;
const middles = timeline?.places.map((place) => (place + 0.5) / slots);

// The stretches of full periods that follow each other. Only these are joined by a line.
function stretches() {
  const { places, thin } = timeline;
  const found = [];
  places.forEach((place, k) => {
    if (k > 0 && place === places[k - 1] + 1 && !thin[k] && !thin[k - 1]) found.at(-1).push(k);
    else found.push([k]);
  });
  return found;
}

function span(first, last, joint = " – ") {
  const [from, to] = [timeline.from.at(first), timeline.to.at(last)];
  return from === to ? from : from + joint + to;
}

const curvesOf = (topic) =>
  Object.fromEntries(
    Object.entries(timeline.curves).map(([name, all]) => [
      name,
      all[topic.place].map((share) => share / timeline.scale),
    ]),
  );

// The wide interval of a thin period may run off the chart.
function highest(...curves) {
  const isCounted = (_, k) => !timeline.thin[k] || timeline.thin.every(Boolean);
  return Math.max(...present(curves.map((values) => values?.filter(isCounted))), 0.0001);
}

function shareMarks({ share, low, high, observed }, height) {
  const path = (values, ks) => ks.map((k) => spot(middles[k], Math.min(height(values[k]), 1)));
  return stretches().map((ks) => {
    if (ks.length > 1)
      return [
        shape("polygon", "band", [...path(high, ks), ...path(low, ks).reverse()]),
        observed && shape("polyline", "line observed", path(observed, ks)),
        shape("polyline", "line", path(share, ks)),
      ];
    const dot = height(share[ks[0]]) <= 1 && path(share, [...ks, ...ks]);
    return [
      shape("polyline", "line whisker", [...path(low, ks), ...path(high, ks)]),
      dot && shape("polyline", "line dot", dot),
      dot && timeline.thin[ks[0]] && shape("polyline", "line dot hollow", dot),
    ];
  });
}

function volumeMarks(height) {
  return timeline.documents.map((count, k) => {
    const [x, width, tall] = [100 * middles[k], 80 / slots, 100 * height(count)];
    const kind = timeline.thin[k] ? "column thin" : "column";
    return svg("rect", { class: kind, x: x - width / 2, width, y: 100 - tall, height: tall });
  });
}

function sparkline(topic) {
  const { share, low, high } = curvesOf(topic);
  const top = highest(high);
  const marks = shareMarks({ share, low, high }, (value) => value / top);
  const verdict = VERDICTS[verdictOf(topic)];
  return [
    el("span", { class: `spark ${family(topic)}` }, drawing(marks)),
    verdict && el("span", { class: "small" }, verdict),
  ];
}

const timeChart = (options) =>
  chart({ at: middles, ends: [timeline.from[0], timeline.to.at(-1)], ...options });

const amountIn = (k) =>
  counted(timeline.documents[k], "document") + (timeline.thin[k] ? " (partial or thin)" : "");

function shareChart(topic) {
  const curves = curvesOf(topic);
  const { share, low, high, observed } = curves;
  const most = Math.max(...timeline.documents);
  return timeChart({
    values: share,
    most: highest(high, observed),
    marks: (height) => shareMarks(curves, height),
    below: el("div", { class: "strip" }, drawing(volumeMarks((count) => count / most))),
    tick: (value) => `${Number((100 * value).toPrecision(3))}%`,
    describe: (k) =>
      `${span(k, k)}: ${percent(share[k])} (${percent(low[k])} to ${percent(high[k])})\n` +
      amountIn(k) +
      (observed ? `, ${percent(observed[k])} as observed` : ""),
    label: `The share of topic ${topic.id} over time`,
    kind: family(topic),
  });
}

const verdictOf = (topic) =>
  Object.keys(VERDICTS).find((verdict) => timeline[verdict].includes(topic.place)) ?? "flat";

function shiftOf(topic) {
  const figures = timeline.changes[topic.place];
  return shift(...(verdictOf(topic) === "mix" ? figures.slice(4) : figures));
}

function verdictLine(topic) {
  if (timeline.lacking.length) return null;
  const [, , low, high] = timeline.changes[topic.place];
  const digits = high - low < 0.005 ? MOST_DECIMALS : 1;
  const signed = (change) => (change < 0 ? "−" : "+") + Math.abs(100 * change).toFixed(digits);
  const verdict = verdictOf(topic);
  const interval = `${signed(low)} to ${signed(high)} points${verdict === "mix" ? " at a fixed mix" : ""}`;
  return el(
    "p",
    { class: "small verdict", "data-verdict": verdict },
    el("b", {}, VERDICTS[verdict] ?? "Flat"),
    " ",
    shiftOf(topic),
    !timeline.confounded && el("span", { class: "interval" }, interval),
  );
}

const fieldNames = (names) => names.map((name, k) => [k > 0 && " and ", isolated(name)]);

function howCompared() {
  const { lacking, compared, mix, confounded } = timeline;
  if (lacking.length)
    return [
      "This model is from an earlier release, and cannot tell a trend from a change in the mix of ",
      fieldNames(lacking),
      ". For verdicts, run “dharm trends MODEL CORPUS”, or train it again. ",
    ];
  return [
    `A change compares ${compared}. `,
    confounded
      ? "No category is in both, so no change can be told from one of the mix. "
      : mix.length > 0 && "“Only the mix” marks a change that then goes away. ",
  ];
}

function overTime() {
  if (!timeline) return null;
  const { unit, adjusted, lacking, strays, thin, documents } = timeline;
  const views = Object.entries(VERDICTS)
    .map(([key, name]) => ({ key, name, places: timeline[key] }))
    .filter((view) => view.places.length > 0)
    .concat({ key: "largest", name: "Largest", places: bySize.map((topic) => topic.place) });
  const shown = el("div");
  const buttons = views.map(({ key, name, places }) =>
    el(
      "button",
      { type: "button", onclick: () => choose("trend", key) },
      name,
      key !== "largest" && ` ${number(places.length)}`,
    ),
  );
  const panel = (topic) => el("div", {}, topicLink(topic), verdictLine(topic), shareChart(topic));
  function show(key) {
    const chosen = views.find((view) => view.key === key) ?? views[0];
    buttons.forEach((button, k) => button.setAttribute("aria-pressed", views[k] === chosen));
    const grid = el("div", { class: "multiples" });
    const listed = chosen.places.map((k) => topics[k]);
    fill(shown, grid, paged(grid, listed, panel, 8, 24));
  }
  choices.set("trend", { show, reveal: () => byId("time").scrollIntoView() });
  const volume = timeChart({
    values: documents,
    marks: volumeMarks,
    tick: new Intl.NumberFormat("en", { notation: "compact" }).format,
    describe: (k) => `${span(k, k)}: ${amountIn(k)}`,
    label: "Documents over time",
    kind: "volume",
  });
  return [
    el("h2", {}, "Topics over time"),
    note(
      howCompared(),
      views.length === 1 &&
        !lacking.length &&
        "No topic rose or fell by more than chance would explain.",
    ),
    views.length > 1 &&
      el("div", { class: "tabs", role: "group", "aria-label": "Topics to show" }, buttons),
    shown,
    small(
      `Each chart has its own scale. It shows a topic’s share in every ${unit} with a ${SURE}% interval, and below that the number of documents. `,
      adjusted.length > 0 && "The dashed line is the share as observed, at the mix of the time. ",
      thin.includes(true) && `A hollow point is a partial or thin ${unit}. `,
      strays > 0 && `Not drawn: ${counted(strays, "document")} dated far from all others.`,
    ),
    card(`Documents every ${unit}`, volume),
  ];
}
