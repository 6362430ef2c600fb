"use strict";
// A card for each suspect row, and the table of verified labels that the reader's decisions build up.
// Names and cells from the data enter the page only as text.

{ // The demo's page has the other scripts too, so these names stay in a block.
  const root = document.getElementById("review"), download = document.getElementById("download-verified");
  const { classes, cards, earlier } = JSON.parse(root.querySelector("script").textContent);
  const template = root.querySelector("template").content.firstElementChild;
  const NONE = -1, FEW_CLASSES = 50;
  const decisions = new Map(); // From a row's number to its class.
  let isSaved = true;

  function addRow(section, [title, ...cells], tag = "td") {
    const row = section.insertRow();
    row.append(Object.assign(document.createElement("th"), { textContent: title }));
    row.append(...cells.map((textContent) => Object.assign(document.createElement(tag), { textContent })));
  }

  function fillTable(table, card) {
    const [own, usual, similar] = table.tBodies;
    const title = card.against ? "Against its label" : card.given === NONE ? "Features" : "No one feature is against its label";
    if (card.headings.length) {
      addRow(table.tHead, [title, ...card.headings, ""], "th");
      addRow(own, ["this row", ...card.values, ""]);
    }
    own.classList.toggle("bad", card.against);
    card.usual.forEach((cells) => addRow(usual, [...cells, ""]));
    if (card.similar.length) addRow(similar, ["Similar rows"]);
    card.similar.forEach((cells) => addRow(similar, cells));
  }

  function makeCard(card) {
    const element = template.cloneNode(true), find = (selector) => element.querySelector(selector);
    const [keep, change, undo] = element.querySelectorAll("button"), other = find("select");
    const isLabelled = card.given !== NONE;
    element.dataset.row = card.row;
    find("h3").textContent = `Row ${card.row}, ${isLabelled ? `given as ${classes[card.given]}` : "with no label"}`;
    find(".verdict").textContent = [isLabelled && `suspicion ${card.suspicion.toFixed(3)}`, card.outcome]
      .filter(Boolean).join(" · ");
    find(".identity").textContent = card.identity;
    find("details span").textContent = card.whole;
    fillTable(find("table"), card);

    const show = () => {
      const code = decisions.get(card.row), isDecided = code !== undefined;
      element.classList.toggle("decided", isDecided);
      find(".decision").textContent = isDecided ? `Verified as ${classes[code]}` : "";
      other.value = code ?? "";
      undo.disabled = !isDecided;
    };
    const decide = (code) => {
      if (code === undefined) decisions.delete(card.row);
      else decisions.set(card.row, code);
      isSaved = false;
      show();
      showCount();
    };
    for (const [button, code, verb] of [[keep, card.given, "Keep"], [change, card.rival, "Change to"]]) {
      button.hidden = button.disabled = code === NONE;
      button.textContent = code === NONE ? "" : `${verb} ${classes[code]}`;
      button.onclick = (event) => {
        decide(code);
        if (event.detail === 0) move(element, 1); // By keyboard. Under a mouse, the page should hold still.
      };
    }
    other.onchange = () => decide(other.value === "" ? undefined : Number(other.value));
    undo.onclick = () => {
      decide(undefined);
      element.focus();
    };
    const listClasses = () => {
      if (other.length === 1) other.append(...classes.map((name, code) => new Option(name, code)));
      show();
    };
    // Long lists on every card would keep the page from opening, so they wait for the reader.
    if (classes.length <= FEW_CLASSES) listClasses();
    else for (const event of ["focusin", "pointerenter"]) element.addEventListener(event, listClasses, { once: true });
    show();
    return element;
  }

  function move(from, step) {
    const to = elements[elements.indexOf(from) + step] ?? (step > 0 && !download.disabled ? download : from);
    to?.focus({ preventScroll: true });
    if (to !== download) to?.scrollIntoView({ block: "center" });
  }

  function showCount() {
    const more = earlier.rows.length ? `, and ${earlier.rows.length.toLocaleString("en")} earlier` : "";
    root.querySelector("[role=status]").textContent = `${decisions.size} of ${cards.length} verified here${more}`;
    download.disabled = !decisions.size && !earlier.rows.length;
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey || event.target.matches("input")) return;
    const current = event.target.closest("#review article"), key = event.key.toLowerCase();
    if (event.target.matches("select")) { // Its letters and arrows pick a class.
      if (key === "enter") move(current, decisions.has(Number(current.dataset.row)) ? 1 : 0);
      else if (key === "escape") current.focus();
      else return;
    } else if (!current) {
      if (key !== "j" && key !== "k") return;
      move(event.target === download ? elements.at(-1) : firstInView(), 0);
    } else if (key === "j" || key === "arrowdown") move(current, 1);
    else if (key === "k" || key === "arrowup") move(current, -1);
    else if (key === "o") current.querySelector("select").focus();
    else if (["g", "c", "u"].includes(key)) {
      // A key that is held down must not verify rows that nobody has seen.
      if (!event.repeat) current.querySelector(`[data-key=${key}]`).click();
    } else return;
    event.preventDefault();
  });

  function firstInView() {
    return elements.find((element) => element.getBoundingClientRect().top >= 0) ?? elements.at(-1);
  }

  download.onclick = () => {
    const rows = [...earlier.rows.map((row, at) => [row, earlier.labels[at]]), ...decisions];
    rows.sort(([one], [other]) => one - other);
    downloadCsv("verified.csv", ["row", "label"], rows.map(([row, code]) => [row, classes[code]]));
    isSaved = true;
  };
  addEventListener("beforeunload", (event) => isSaved || event.preventDefault());

  const elements = cards.map(makeCard);
  root.querySelector(".cards").append(...elements);
  showCount();
}
