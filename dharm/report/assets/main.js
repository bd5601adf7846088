// Build the page, and follow links: #topic-3 chooses a topic, and #word=orbit looks a word up.

function buildSections() {
  const makers = {
    overview,
    changes,
    tree,
    time: overTime,
    attributes: byAttribute,
    topics: allTopics,
    training,
  };
  for (const section of document.querySelectorAll("section")) {
    const content = makers[section.id]?.();
    if (content === null) {
      section.remove();
      continue;
    }
    if (content) fill(section, content);
    section.hidden = false;
    byId("links").append(el("a", { href: `#${section.id}` }, section.dataset.link));
  }
  byId("links").parentNode.hidden = false;
}

function follow() {
  const [, kind, value] = /^#(topic-|word=)(.+)/.exec(location.hash) ?? [];
  if (kind === "topic-" && /^\d+$/.test(value) && withId.has(Number(value)))
    goToTopic(withId.get(Number(value)));
  else if (kind === "word=") goToWord(new URLSearchParams(`word=${value}`).get("word"));
  else byId(location.hash.slice(1))?.scrollIntoView();
}

function goToTopic(topic) {
  showTopic(topic);
  const fromMap = byId("map").contains(document.activeElement);
  if (fromMap && document.activeElement.matches(":focus-visible")) return;
  const panel = byId("topic");
  const { top } = panel.getBoundingClientRect();
  const besideMap = top < byId("map").getBoundingClientRect().bottom;
  if (!(fromMap && besideMap) && (top < 0 || top > innerHeight / 2)) panel.scrollIntoView();
  if (!fromMap && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
}

function goToWord(word) {
  byId("query").value = word;
  search();
  byId("search").scrollIntoView();
  byId("query").focus({ preventScroll: true });
}

writeHeader();
buildSections();
startMap();
startSearch();
showTopic(bySize[0]);
fill(
  byId("colophon"),
  `Made with dharm ${model.dharm}. This file is complete in itself and uses no network.`,
);

addEventListener("hashchange", follow);
// A link to the address that is already shown changes no hash.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === location.hash) follow();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  goToWord(byId("query").value);
});
if (location.hash) follow();
