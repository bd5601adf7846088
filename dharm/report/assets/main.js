// Build the page, and open it where its address says.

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

function goToTopic() {
  const fromMap = byId("map").contains(document.activeElement);
  if (fromMap && document.activeElement.matches(":focus-visible")) return;
  const panel = byId("topic");
  const { top } = panel.getBoundingClientRect();
  const besideMap = top < byId("map").getBoundingClientRect().bottom;
  if (!(fromMap && besideMap) && (top < 0 || top > innerHeight / 2)) panel.scrollIntoView();
  if (!fromMap && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
}

writeHeader();
buildSections();
startMap();
startSearch();
choices.set("topic", {
  show: (id) => showTopic((id && withId.get(Number(id))) || bySize[0]),
  reveal: goToTopic,
});
fill(
  byId("colophon"),
  `Made with dharm ${model.dharm}. This file is complete in itself and uses no network.`,
);

addEventListener("hashchange", follow);
addEventListener("click", followLink);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  choices.get("word").reveal();
});
follow();
