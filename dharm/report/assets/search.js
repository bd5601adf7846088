// Which topics does a word belong to?

const { index } = model;
let wordKeys = null; // Made at the first search.

const keyOf = (word) => folded(withoutField(word));

// Positions in `keys`: the query itself, then what begins with it, then what holds it.
function matches(keys, query) {
  const ranks = [[], [], []];
  keys.forEach((key, k) => {
    const at = key.indexOf(query);
    if (at >= 0) ranks[key === query ? 0 : at === 0 ? 1 : 2].push(k);
  });
  return ranks.flat();
}

// Finds the words of a phrase, the stem of a word, and the pairs in a run of Chinese characters.
function partsOf(query) {
  const isPart = (key) =>
    /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}]/u.test(key)
      ? ` ${query} `.includes(key.length < 4 ? ` ${key} ` : ` ${key}`)
      : key.length > 0 && query.includes(key);
  const found = [...wordKeys.keys()].filter(
    (k) => query.includes(wordKeys[k]) && isPart(wordKeys[k]),
  );
  return found.sort((a, b) => wordKeys[b].length - wordKeys[a].length);
}

function search() {
  const query = keyOf(byId("query").value);
  if (!query) {
    fill(byId("found"));
    fill(byId("found-count"), searchLimit());
    return;
  }
  wordKeys ??= index.words.map(keyOf);
  const whole = matches(wordKeys, query);
  const found = whole.length ? whole : partsOf(query);
  const named = topics.filter((topic) => topic.name && folded(topic.name).includes(query));
  const results = table("mixtures", [noun, "Documents", "Topics"], []);
  const draw = (k) =>
    row(
      isolated(index.words[k]),
      number(index.documents[k]),
      mixture(index.topics[k], !model.rawWeights),
    );
  fill(
    byId("found"),
    named.length > 0 &&
      el(
        "ul",
        { class: "mixture named" },
        named.map((topic) => el("li", {}, topicLink(topic))),
      ),
    found.length > 0 && [results, paged(results.tBodies[0], found, draw, 6, 30)],
  );
  const outcome = whole.length
    ? `${counted(found.length, noun)} found.`
    : found.length
      ? "Only parts of that were found."
      : `No such ${noun}. A model leaves out the rarest and the commonest.`;
  fill(byId("found-count"), outcome, " ", searchLimit());
}

function searchLimit() {
  if (index.words.length === index.total) return "";
  return `This page holds ${number(index.words.length)} of the model’s ${counted(index.total, noun)}: the commonest, and those that mark a topic.`;
}

function startSearch() {
  fill(
    byId("search-note"),
    model.rawWeights
      ? `See which topics give a ${noun} the most weight.`
      : `See which topics the documents with a ${noun} belong to.`,
  );
  byId("query").placeholder = `Such as “${bySize[0].words[0][0]}”`;
  byId("query").addEventListener("input", search);
  search();
}
