// Find typed text in a list of words or names, whatever its case, accents and punctuation.

// One spelling for all that differs in case, width or accent.
function folded(text) {
  if (/^[ -~]*$/.test(text)) return text.toLowerCase().trim();
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
  return plain.toUpperCase().toLowerCase().replaceAll("ς", "σ").trim();
}

// With a space for any punctuation. Text that has nothing else stays as it is.
function spaced(text) {
  const key = folded(text);
  return key.replace(/[^\p{L}\p{N}\p{M}]+/gu, " ").trim() || key;
}

const squeezed = (key) => key.replaceAll(" ", "");

// Its keys are made at the first search.
function searchable(texts, spell = (text) => text) {
  let keys, wholes;
  return {
    keys: () => (keys ??= texts.map((text) => spaced(spell(text)))),

    // Positions in `texts`: the query itself, then what begins with it, then what holds it, and
    // then what has its words in another order. `exact` counts the first kind.
    find(typed) {
      const query = spaced(typed);
      const [whole, words] = [squeezed(query), query.split(" ").map((word) => ` ${word}`)];
      const ranks = [[], [], [], []];
      wholes ??= this.keys().map(squeezed);
      keys.forEach((key, k) => {
        if (wholes[k] === whole) ranks[0].push(k);
        else if (wholes[k].startsWith(whole)) ranks[1].push(k);
        else if (key.includes(query)) ranks[2].push(k);
        else if (words.length > 1 && words.every((word) => ` ${key}`.includes(word)))
          ranks[3].push(k);
      });
      // Punctuation decides between c, c# and c++.
      const spelt = (k) => folded(spell(texts[k]));
      const fit = (k) => (folded(typed).includes(spelt(k)) ? spelt(k).length : 0);
      ranks[0].sort((a, b) => fit(b) - fit(a));
      return Object.assign(ranks.flat(), { exact: ranks[0].length });
    },

    // The words of a phrase, the stem of a word, and the pairs in a run of Chinese characters.
    partsOf(typed) {
      const query = spaced(typed);
      const isPart = (key) =>
        /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\d]/u.test(key)
          ? ` ${query} `.includes(key.length < 4 ? ` ${key} ` : ` ${key}`)
          : key.length > 0;
      const found = [...this.keys().keys()].filter(
        (k) => query.includes(keys[k]) && isPart(keys[k]),
      );
      return found.sort((a, b) => keys[b].length - keys[a].length);
    },
  };
}
