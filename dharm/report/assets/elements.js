// The model's contents, and the small pieces that every section is made of.
// Text enters the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("contents").textContent);
const { topics, noun, timeline } = model;
// The contents refer to a topic by its place in `topics`. Readers see its id, and ids may have gaps.
topics.forEach((topic, place) => Object.assign(topic, { place }));
const withId = new Map(topics.map((topic) => [topic.id, topic]));
const isCrowded = topics.length > 500; // Long lists are then built only when they are asked for.
const bySize = [...topics].sort((a, b) => b.share - a.share);

const present = (children) => children.flat(Infinity).filter(Boolean);

function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
  return parent;
}

// The page's policy forbids style attributes, so styles are set as properties.
function furnish(node, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  Object.assign(node.style, style);
  return fill(node, children);
}

const el = (tag, attributes = {}, ...children) =>
  furnish(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...children) => el("p", { class: "note" }, children);
const small = (...children) => el("p", { class: "small" }, children);
const card = (heading, ...children) =>
  el("div", { class: "card" }, el("h3", {}, heading), children);

const wholeNumbers = new Intl.NumberFormat("en-GB");
const number = (value) => wholeNumbers.format(value);
const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const along = (fraction) => `${(100 * fraction).toFixed(2)}%`;

const SMALL_SHARE = topics.length > 100 ? 0.00995 : 0.0005;
const MOST_DECIMALS = topics.length > 1000 ? 3 : 2; // Of a percentage.

function percent(share) {
  if (share === null) return "–";
  const least = 10 ** -MOST_DECIMALS;
  if (share > 0 && 100 * share < least / 2) return `<${least.toFixed(MOST_DECIMALS)}%`;
  const finest = share >= 0.000995 ? 2 : MOST_DECIMALS;
  const digits = share === 0 || share >= 0.0995 ? 0 : share >= SMALL_SHARE ? 1 : finest;
  return `${(100 * share).toFixed(digits)}%`;
}

// Isolated, so that right-to-left text does not reorder what stands beside it.
const isolated = (text) => el("bdi", {}, text);

const RIGHT_TO_LEFT = /^[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/u;

// A list runs in the direction of its first word.
function wordList(words) {
  const listed = words.map((word, k) => [k > 0 && ", ", isolated(word)]);
  return RIGHT_TO_LEFT.test(words[0]) ? el("bdi", { dir: "rtl" }, listed) : listed;
}

const withoutField = (word) =>
  word.slice(model.index.prefixes.find((prefix) => word.startsWith(prefix))?.length ?? 0);

// In the language of its label, where the model knows the words' languages.
const bestWords = (topic) => topic.languages[0]?.words ?? topic.words.map(([word]) => word);

// For a title: the label, and then the next best words, where "agent" stands for "agents" too.
function firstWords(topic, count) {
  const stem = (word) => (noun === "word" ? word.replace(/^(.{3,})s$/, "$1") : word);
  if (count <= 3) return topic.label.slice(0, count);
  const words = [...topic.label, ...bestWords(topic).map(withoutField)];
  const stems = words.map(stem);
  return words.filter((_, k) => stems.indexOf(stems[k]) === k).slice(0, count);
}

const plainTitle = (topic) => topic.name || firstWords(topic, 3).join(", ");
const title = (topic, count = 3) =>
  topic.name ? isolated(topic.name) : wordList(firstWords(topic, count));
const stability = (topic) => topic.stability?.toFixed(2);
const family = (topic) => `family-${topic.family}`;
const badge = (topic) => el("span", { class: `badge ${family(topic)}` }, String(topic.id));

function topicLink(topic, count = 3) {
  const attributes = { class: "topic-link", href: `#topic-${topic.id}`, title: plainTitle(topic) };
  return el("a", attributes, badge(topic), el("span", { class: "clip" }, title(topic, count)));
}

function table(kind, headings, rows) {
  const head = el(
    "tr",
    {},
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  return el("table", { class: kind }, el("thead", {}, head), el("tbody", {}, rows));
}

const row = (...cells) =>
  el(
    "tr",
    {},
    cells.map((cell) => el("td", {}, cell)),
  );

// Draws the first items into `parent`, and returns a button for more if any are left.
function paged(parent, items, draw, first, step) {
  let shown = 0;
  const button = el("button", { type: "button", class: "more", onclick: () => extend(step) });
  function extend(count) {
    parent.append(...items.slice(shown, shown + count).map(draw));
    shown += count;
    const left = items.length - shown;
    button.hidden = left <= 0;
    button.textContent = `Show ${number(Math.min(left, step))} more`;
    if (left > step) button.textContent += ` of ${number(left)}`;
  }
  extend(first);
  return button;
}
