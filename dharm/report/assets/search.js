// Which topics does a word, a label or an author belong to?

const { index } = model;
const knownWords = searchable(index.words, withoutField);
const knownNames = searchable(topics.map((topic) => topic.name ?? ""));
for (const attribute of model.attributes) attribute.known = searchable(attribute.values);

// A row for each of the words or values `found`, the first few at once.
function mixtures(heading, texts, { documents, topics: leading }, found, first, areShares) {
  const results = table("mixtures", [isolated(heading), "Documents", "Leading topics"], []);
  const draw = (k) => row(isolated(texts[k]), number(documents[k]), mixture(leading[k], areShares));
  return found.length > 0 && [results, paged(results.tBodies[0], found, draw, first, 100)];
}

const valueRows = (attribute, found, first) =>
  mixtures(attribute.name, attribute.values, attribute, found, first, true);

// A word that only holds the query does not hide the words that the query is made of.
function wordsFor(query) {
  const whole = knownWords.find(query);
  const isPhrase = spaced(query).includes(" ");
  const parts = whole.length && !isPhrase ? [] : knownWords.partsOf(query);
  const all = new Set([...whole.slice(0, whole.exact), ...parts, ...whole]);
  return Object.assign([...all], { exact: whole.exact, whole: whole.length });
}

function search(typed) {
  const query = withoutField(typed.trim());
  if (!query) {
    fill(byId("found"));
    fill(byId("found-count"), searchLimit());
    return;
  }
  const words = wordsFor(query);
  const values = model.attributes.map((attribute) => attribute.known.find(query));
  const named = knownNames.find(query).map((k) => el("li", {}, topicLink(topics[k])));
  const tables = [
    [words, mixtures(noun, index.words, index, words, 6, !model.rawWeights)],
    ...values.map((found, k) => [found, valueRows(model.attributes[k], found, 4)]),
  ];
  const merit = ([found]) => (found.exact ? 2 : (found.whole ?? found.length) ? 1 : 0);
  fill(
    byId("found"),
    named.length > 0 && el("ul", { class: "mixture named" }, named),
    tables.sort((a, b) => merit(b) - merit(a)).map(([, drawn]) => drawn),
  );
  const others = total(values.map((found) => found.length));
  const counts = present([
    words.whole > 0 && counted(words.length, noun),
    others > 0 && counted(others, "name"),
  ]);
  const outcome = counts.length
    ? `${counts.join(" and ")} found.`
    : words.length
      ? "Only parts of that were found."
      : `No such ${noun}. A model leaves out the rarest and the commonest.`;
  fill(byId("found-count"), outcome, " ", searchLimit());
}

function searchLimit() {
  if (index.words.length === index.total) return "";
  return `This page holds ${number(index.words.length)} of the model’s ${counted(index.total, noun)}: the commonest, and those that mark a topic.`;
}

function startSearch() {
  const fields = model.attributes.map((attribute) => attribute.name);
  fill(
    byId("search-note"),
    model.rawWeights
      ? `See which topics give a ${noun} the most weight.`
      : `See which topics the documents with a ${noun} belong to.`,
    fields.length > 0 && [" It also finds the names in ", fieldNames(fields), "."],
  );
  if (fields.length) byId("query").labels[0].append(" or a name");
  byId("query").placeholder = `Such as “${bySize[0].words[0][0]}”`;
  typedChoice("word", byId("query"), search, byId("search"));
}
