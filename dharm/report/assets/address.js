// The address holds all that the reader has chosen, so that a link or Back brings it back.
// In #topic-3&word=orbit&in.section=sport, the first part also says where the page opens.

const choices = new Map(); // By key: `show(value)` puts one into effect, and `reveal()` goes there.

const keyIn = (part) => (/^topic-\d+$/.test(part) ? "topic" : part);

// As [key, value] pairs. A section's name has no value.
const partsOfAddress = (hash) =>
  [...new URLSearchParams(hash.slice(1))].map(([part, value]) =>
    keyIn(part) === "topic" ? ["topic", value || part.slice("topic-".length)] : [part, value],
  );

function written([key, value]) {
  if (key === "topic") return `topic-${encodeURIComponent(value)}`;
  return value ? String(new URLSearchParams([[key, value]])) : encodeURIComponent(key);
}

// The address that leads with this part, and keeps the other choices.
function addressOf(first) {
  const isKept = ([key, value]) => key !== first[0] && choices.has(key) && value;
  return `#${[first, ...partsOfAddress(location.hash).filter(isKept)].map(written).join("&")}`;
}

// Typing adds no step to the history.
function choose(key, value) {
  choices.get(key).value = value;
  choices.get(key).show(value);
  history.replaceState(null, "", addressOf([key, value]));
}

function follow() {
  const parts = partsOfAddress(location.hash);
  for (const [key, choice] of choices) {
    const value = new Map(parts).get(key) ?? "";
    if (value !== choice.value) choice.show((choice.value = value));
  }
  const [key] = parts[0] ?? [];
  if (choices.has(key)) choices.get(key).reveal();
  else byId(key)?.scrollIntoView();
}

function followLink(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const address = addressOf(partsOfAddress(href)[0]);
  if (address !== location.hash) history.pushState(null, "", address);
  follow();
}

// A search box whose text is the choice `key`.
function typedChoice(key, input, show, place) {
  choices.set(key, {
    show(value) {
      if (input.value !== value) input.value = value;
      show(value);
    },
    reveal() {
      place.scrollIntoView();
      input.focus({ preventScroll: true });
    },
  });
  input.addEventListener("input", () => choose(key, input.value));
}
