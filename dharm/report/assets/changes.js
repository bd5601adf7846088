// What changed since the last version of a job's model.

function changes() {
  const change = model.changes;
  if (!change) return null;
  const moved = (entry) => [changedTopic(entry), shift(entry.before, entry.now)];
  const cards = present([
    changeCard("Rose", change.rose, moved),
    changeCard("Fell", change.fell, moved),
    changeCard("New topics", change.appeared, (entry) => [
      changedTopic(entry),
      el("span", { class: "figure" }, el("b", {}, percent(entry.now))),
      entry.replaces?.length > 0 && small("In place of ", wordList(entry.replaces.slice(0, 5))),
    ]),
    changeCard("Topics that went", change.vanished, formerTopic),
    changeCard(`Topics whose ${noun}s changed`, change.drifted, (entry) => [
      changedTopic(entry),
      el("span", { class: "figure" }, `${percent(entry.kept)} kept`),
      entry.gained?.length > 0 && small("Gained ", wordList(entry.gained.slice(0, 6))),
      entry.lost?.length > 0 && small("Lost ", wordList(entry.lost.slice(0, 6))),
    ]),
    vocabularyCard("new", change.new_words),
    vocabularyCard("retired", change.retired_words),
  ]);
  const { added = 0, removed = 0 } = change.documents ?? {};
  return [
    el("h2", {}, `What changed since version ${change.previous}`),
    note(
      `Version ${change.version} adds ${counted(added, "document")}`,
      removed > 0 ? ` and removes ${number(removed)}. ` : ". ",
      added > 0 && (change.rose?.length || change.fell?.length)
        ? "A rise or fall compares a topic’s share of the earlier documents with its share of the added ones, and not one period with another."
        : cards.length === 0 && "The topics are much as they were.",
    ),
    el("div", { class: "cards grid" }, cards),
  ];
}

const changedTopic = (entry) =>
  withId.has(entry.id) ? topicLink(withId.get(entry.id)) : formerTopic(entry);

function formerTopic({ id, name, words }) {
  const text = el("span", { class: "clip" }, name ? isolated(name) : wordList(words.slice(0, 4)));
  return el("span", { class: "topic-link" }, el("span", { class: "badge" }, String(id)), text);
}

function changeCard(heading, entries, draw) {
  if (!entries?.length) return null;
  const list = el("ol", { class: "rows" });
  return card(
    heading,
    list,
    paged(list, entries, (entry) => el("li", {}, draw(entry)), HIGHLIGHTS, 20),
  );
}

function vocabularyCard(kind, vocabulary) {
  if (!vocabulary?.count) return null;
  const words = vocabulary.words.slice(0, 20);
  const list = el(
    "p",
    { class: "word-run" },
    wordList(words),
    vocabulary.count > words.length && " …",
  );
  return card(counted(vocabulary.count, `${kind} ${noun}`), list);
}
