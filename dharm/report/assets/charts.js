// Charts. They stretch with the page while their text keeps its size, so none is ever redrawn.

function bar(fraction, kind = "") {
  const filled = el("span", { style: { width: along(fraction) } });
  return el("span", { class: `bar ${kind}`, "aria-hidden": "true" }, filled);
}

// A round number that is at least `value`, and whose half is round too.
function roundedUp(value) {
  if (!(value > 0)) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((m) => m * power >= value * 0.9999);
}

// A place in a drawing. Both run from 0 to 1, from the lower left.
const spot = (x, y) => `${(100 * x).toFixed(2)},${(100 - 100 * y).toFixed(2)}`;
const shape = (tag, kind, spots) => svg(tag, { class: kind, points: spots.join(" ") });
const drawing = (marks) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, marks);

// A scale up to `most`, with `marks(height)` drawn on it, where `height` places a value.
// Pointing at it, or the arrow keys, read out `describe(k)` of a point.
function chart({ at, values, most, marks, below, tick, ends, describe, label, kind }) {
  most ??= Math.max(...values);
  const top = most > 0 ? roundedUp(most) : 0;
  const least = Math.min(...values);
  const bottom = least < 0 ? -roundedUp(-least) : 0;
  const height = (value) => (value - bottom) / (top - bottom || 1);
  const rules = (bottom < 0 ? [bottom, 0, top] : [0, top / 2, top]).map((value) =>
    el(
      "div",
      { class: "rule", style: { bottom: along(height(value)) } },
      el("span", {}, tick(value)),
    ),
  );
  const marker = el("span", { class: "marker", hidden: "" });
  const reading = el("output", {});
  const plot = el("div", { class: "plot" }, rules, drawing(marks(height)), marker);
  let current = null;

  function read(k) {
    current = k;
    marker.hidden = k === null;
    reading.textContent = k === null ? "" : describe(k);
    if (k === null) return;
    marker.style.left = along(at[k]);
    marker.style.bottom = along(Math.min(height(values[k]), 1));
  }
  function point(event) {
    const box = plot.getBoundingClientRect();
    const gaps = at.map((x) => Math.abs(box.left + x * box.width - event.clientX));
    read(gaps.indexOf(Math.min(...gaps)));
  }
  function step(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    read(Math.min(Math.max((current ?? at.length - 1) + move, 0), at.length - 1));
  }
  return el(
    "figure",
    {
      class: `chart ${kind}`,
      tabindex: 0,
      "aria-label": label,
      onpointermove: point,
      onpointerleave: () => read(null),
      onblur: () => read(null),
      onkeydown: step,
    },
    plot,
    below,
    el(
      "figcaption",
      {},
      ends.map((end) => el("span", {}, end)),
      reading,
    ),
  );
}

function shift(before, after) {
  return el("span", { class: "figure" }, `${percent(before)} → `, el("b", {}, percent(after)));
}

// `pairs` is [topic, thousandths, topic, thousandths, …].
function mixture(pairs, areShares = true) {
  const parts = [];
  for (let k = 0; k < pairs.length; k += 2) parts.push([topics[pairs[k]], pairs[k + 1] / 1000]);
  const segments = parts.map(([topic, share]) =>
    el("span", { class: family(topic), style: { width: along(share) } }),
  );
  const entries = parts.map(([topic, value]) => {
    const figure = areShares ? percent(value) : `+${value.toFixed(2)}`;
    return el("li", {}, topicLink(topic), el("span", { class: "figure" }, figure));
  });
  return [
    areShares && el("span", { class: "bar stacked", "aria-hidden": "true" }, segments),
    el("ul", { class: "mixture" }, entries),
  ];
}
