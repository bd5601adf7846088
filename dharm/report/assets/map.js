// The map of topics. It is drawn in pixels, so that labels can be measured and kept apart.

const MOST_ZOOM = isCrowded ? 8 : 4;
const MOST_LABELS = 1500;
const PIXELS_PER_LABEL = 3500; // More labels than this allows are hard to read, even if they fit.
const NARROW = 520; // Pixels, below which the map stands upright.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ruler = document.createElement("canvas").getContext("2d");
const map = { zoom: 1, width: 0, circles: [], labelled: 0, chosen: null };

function drawMap() {
  const frame = byId("map");
  map.width = frame.offsetWidth;
  const upright = map.width < NARROW;
  const scale = (map.zoom * map.width) / (upright ? model.mapHeight : 1);
  const sides = [scale, scale * model.mapHeight];
  const [width, height] = upright ? sides.reverse() : sides;
  map.circles = topics.map((topic) => {
    const [x, y, r] = topic.circle.map((value) => value * scale);
    return { topic, x: upright ? y : x, y: upright ? x : y, r: Math.max(r, isCrowded ? 1 : 2) };
  });
  const labels = placeLabels(width, height);
  frame.style.aspectRatio = `${width} / ${height}`;
  frame.classList.toggle("zoomed", map.zoom > 1);
  const attributes = {
    viewBox: `0 0 ${width} ${height}`,
    style: { width: along(map.zoom) },
    class: isCrowded ? "crowded" : "",
    role: "group",
    "aria-label": "Map of topics. The arrow keys move between them.",
    onkeydown: walk,
  };
  fill(frame, svg("svg", attributes, map.circles.map(drawCircle), labels.map(drawLabel)));
  byId("zoom").hidden = map.zoom === 1 && labels.length === topics.length;
  byId("zoom-out").disabled = map.zoom === 1;
  byId("zoom-in").disabled = map.zoom === MOST_ZOOM;
  map.labelled = labels.length;
  caption(null);
  if (map.chosen) markOnMap(map.chosen);
}

function caption(topic) {
  const about = topic && [badge(topic), " ", title(topic, 5), ` · ${percent(topic.share)}`];
  fill(
    byId("map-caption"),
    about ||
      (map.labelled < topics.length && 
        `${number(map.labelled)} of ${number(topics.length)} topics are labelled.`),
  );
}

function drawCircle(circle) {
  const { topic, x, y, r } = circle;
  const about = `Topic ${topic.id}: ${plainTitle(topic)} (${percent(topic.share)})`;
  const attributes = {
    href: `#topic-${topic.id}`,
    class: family(topic),
    tabindex: -1,
    onpointerenter: () => caption(topic),
    onpointerleave: () => caption(null),
  };
  circle.node = svg("a", attributes, svg("title", {}, about), svg("circle", { cx: x, cy: y, r }));
  return circle.node;
}

// The largest topics choose first. A label may cover no other label, nor another circle's middle,
// unless the map is so crowded that labels can only stand for their surroundings.
function placeLabels(width, height) {
  const font = getComputedStyle(document.body).fontFamily;
  const placed = [];
  const most = Math.min(Math.max((width * height) / PIXELS_PER_LABEL, 60), MOST_LABELS);
  for (const circle of bySize.slice(0, 2 * MOST_LABELS).map(({ place }) => map.circles[place])) {
    if (placed.length >= most) break;
    const fits = (label) =>
      label.boxes.every(
        (box) =>
          box.left >= 0 &&
          box.right <= width &&
          box.top >= 0 &&
          box.bottom <= height &&
          !placed.some((other) => other.boxes.some((taken) => overlap(box, taken))) &&
          (isCrowded || !map.circles.some((other) => other !== circle && intrudes(box, other))),
      );
    const label = labelChoices(circle, font).find(fits);
    if (label) placed.push(label);
  }
  return placed;
}

const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function intrudes(box, { x, y, r }) {
  const [dx, dy] = [
    Math.max(box.left - x, x - box.right, 0),
    Math.max(box.top - y, y - box.bottom, 0),
  ];
  return dx * dx + dy * dy < (0.6 * r) ** 2;
}

// From the fullest label that the circle holds down to one small line, which may spill over it.
function labelChoices(circle, font) {
  const { topic, r } = circle;
  if (r < 9 && !isCrowded) return [];
  const texts = topic.name
    ? [wrapped(topic.name)]
    : [3, 2, 1].map((count) => firstWords(topic, count));
  if (r < 9) return [measured(circle, texts.at(-1), 11, font)];
  const largest = Math.round(Math.min(Math.max(r / 3.4, 11), 20));
  const sizes = (topic.name ? [1, 0.85, 0.7] : [1, 0.92, 0.84]).map((scale) =>
    Math.max(Math.round(scale * largest), 10),
  );
  const choices = texts.flatMap((lines) =>
    sizes.map((size) => measured(circle, lines, size, font)),
  );
  const held = choices.filter((label) => label.reach <= r + 1);
  return [...held, choices.at(-1)];
}

function wrapped(name) {
  const lines = [];
  for (const word of name.trim().split(/\s+/)) {
    if (lines.length && lines.at(-1).length + word.length < 12) {
      lines.push(`${lines.pop()} ${word}`);
    } else lines.push(word);
  }
  return lines.length > 3 ? [lines[0], lines[1], `${lines[2]}…`] : lines;
}

function measured({ topic, x, y }, texts, size, font) {
  const leading = Math.ceil(1.2 * size);
  const boxes = texts.map((whole, k) => {
    const letters = [...whole];
    const text = letters.length > 20 ? `${letters.slice(0, 19).join("")}…` : whole;
    const weight = k === 0 || topic.name ? 600 : 400;
    ruler.font = `${weight} ${size}px ${font}`;
    const half = ruler.measureText(text).width / 2 + 1.5;
    const top = y + (k - texts.length / 2) * leading;
    return { text, weight, left: x - half, right: x + half, top, bottom: top + leading };
  });
  const reach = Math.max(
    ...boxes.map((box) =>
      Math.hypot(box.right - x, Math.abs(box.top + leading / 2 - y) + size / 3),
    ),
  );
  return { topic, x, size, boxes, reach };
}

function drawLabel({ topic, x, size, boxes }) {
  const lines = boxes.map(({ text, weight, top, bottom }) =>
    svg("text", { x, y: (top + bottom) / 2, "font-size": size, "font-weight": weight }, text),
  );
  return svg("g", { class: "label", "data-topic": topic.id, "aria-hidden": "true" }, lines);
}

// Only the chosen circle is a stop for the Tab key, however many topics there are.
function markOnMap(topic) {
  map.chosen = topic;
  for (const { topic: other, node } of map.circles) {
    node.setAttribute("tabindex", other === topic ? 0 : -1);
    node.setAttribute("aria-current", other === topic);
  }
}

function walk(event) {
  if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [dx, dy] = ARROWS[event.key];
  const from = map.circles[map.chosen.place];
  const ahead = (to) => (to.x - from.x) * dx + (to.y - from.y) * dy;
  const cost = (to) => ahead(to) + 2 * Math.abs((to.x - from.x) * dy - (to.y - from.y) * dx);
  const [next] = map.circles.filter((to) => ahead(to) > 0).sort((a, b) => cost(a) - cost(b));
  if (!next) return;
  next.node.focus();
  choose("topic", String(next.topic.id));
}

function zoomMap(factor) {
  map.zoom *= factor;
  drawMap();
  const [frame, { x, y }] = [byId("map"), map.circles[map.chosen.place]];
  frame.scrollTo(x - frame.clientWidth / 2, y - frame.clientHeight / 2);
}

function startMap() {
  byId("zoom-in").addEventListener("click", () => zoomMap(2));
  byId("zoom-out").addEventListener("click", () => zoomMap(1 / 2));
  drawMap();
  addEventListener("beforeprint", () => map.zoom > 1 && zoomMap(1 / map.zoom));
  addEventListener("resize", () => byId("map").offsetWidth !== map.width && drawMap());
}
