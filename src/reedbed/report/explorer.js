"use strict";
// Each series over the whole period, and the table of notes that the reader's marks build up.
// Names from the data enter the page only as text.

const site = JSON.parse(document.getElementById("site").textContent);
const notes = site.notes;
const COLUMNS = ["area", "device", "kind", "start", "end", "note", "low", "high", "tolerance"];
const WITNESS_COLOURS = [COLOURS.grey, COLOURS.gold, COLOURS.plum];
const SHADES = { good: COLOURS.green, bad: COLOURS.rust, maintenance: COLOURS.gold };
const OFF_SCALE = 3; // Ranges of the credible values; anything further is drawn at the edge.
const shaders = [];

function copyOf(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

// Times are milliseconds of the wall clock. plotly gets them as text: it would move numbers to the reader's zone.
const toText = (time) => new Date(time).toISOString().slice(0, 23).replace("T", " ").replace(".000", "");
const withoutOffset = (text) => text.replace(/(:\d\d(\.\d+)?)(Z|[-+]\d\d:\d\d)$/, "$1");

function toTime(text) {
  const wall = withoutOffset(text.trim()).replace(" ", "T");
  return Date.parse(wall + "0000-01-01T00:00:00".slice(wall.length) + "Z");
}

function withOffset(time) {
  const [, offset] = site.offsets.findLast(([since]) => since <= time) ?? site.offsets[0] ?? [0, ""];
  return toText(time) + offset;
}

function unpack(text, Type) {
  return [...new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer)];
}

const times = (text) => unpack(text, Uint32Array).map((ticks) => Math.round(site.first + ticks * site.tick));
const values = (line, key) => unpack(line[key], Float32Array).map((value) => line.centre + value);

/** A line that breaks wherever the readings do. */
function curve(x, y, style) {
  const steps = Float64Array.from(x.slice(1), (time, at) => time - x[at]).sort();
  const longest = 4 * steps[Math.floor(0.9 * steps.length)];
  const trace = { x: [], y: [], mode: "lines", yhoverformat: ".6~g", ...style };
  x.forEach((time, at) => {
    if (time - x[at - 1] > longest) {
      trace.x.push(toText(time));
      trace.y.push(null);
    }
    trace.x.push(toText(time));
    trace.y.push(y[at]);
  });
  return trace;
}

function tracesOf([own, ...witnesses]) {
  const traces = witnesses.map((line, at) => curve(times(line.time), values(line, "value"), {
    name: line.kind === own.kind ? line.deviceLabel : `${line.kindLabel}, on its own scale`,
    yaxis: line.kind === own.kind ? "y" : `y${at + 2}`,
    line: { color: WITNESS_COLOURS[at], width: 1 },
    opacity: 0.55,
  }));
  const credible = values(own, "value"), rejected = values(own, "badValue"), when = times(own.badTime);
  traces.push(curve(times(own.time), credible, { name: "credible", line: { color: COLOURS.green, width: 1.4 } }));
  if (!rejected.length) return traces;

  const sorted = Float64Array.from(credible.length ? credible : rejected).sort();
  const reach = OFF_SCALE * Math.max(sorted.at(-1) - sorted[0], Math.abs(own.centre) / 100) || 1;
  const inView = (value) => Math.min(Math.max(value, sorted[0] - reach), sorted.at(-1) + reach);
  const expected = values(own, "expected").map(inView);
  traces.push(curve(when, expected, { name: "expected", line: { color: COLOURS.blue, width: 1 } }), {
    name: "rejected",
    x: when.map(toText),
    y: rejected.map(inView),
    customdata: rejected,
    hovertemplate: "%{x}: %{customdata:.6~g}",
    mode: "markers",
    marker: { color: COLOURS.rust, size: 5, symbol: rejected.map((v) => (v === inView(v) ? "circle" : "x")) },
  });
  return traces;
}

function shadesFor(own) {
  const isOwn = (note) => ["area", "device", "kind"].every((key) => !note[key] || note[key] === own[key]);
  return notes.filter((note) => note.note in SHADES && note.start && note.end && isOwn(note)).map((note) => ({
    type: "rect", x0: withoutOffset(note.start), x1: withoutOffset(note.end), yref: "paper", y0: 0, y1: 1,
    fillcolor: SHADES[note.note], line: { color: SHADES[note.note], width: 2 }, opacity: 0.2, layer: "below",
  }));
}

function addSeries(series) {
  const lines = series.lines.map((number) => site.lines[number]), own = lines[0];
  const card = copyOf("series"), chart = card.querySelector(".chart");
  const [start, end] = card.querySelectorAll("input");
  card.querySelector("h3").textContent = [own.area, own.device, own.kind].filter(Boolean).join(" · ");
  card.querySelector(".summary").textContent = series.summary;

  let drawn;
  const draw = () => drawn ??= plot(chart, tracesOf(lines), {
    showlegend: true,
    shapes: shadesFor(own),
    xaxis: { type: "date" },
    ...Object.fromEntries([2, 3, 4].map((n) => [`yaxis${n}`, { overlaying: "y", visible: false }])),
  }).then(() => {
    const follow = () => {
      const [from, to] = chart.layout.xaxis.range.map(toTime);
      const unit = to - from > 60000 ? 1000 : 1;
      [start.value, end.value] = [from, to].map((time) => toText(Math.round(time / unit) * unit));
    };
    if (!start.value) follow();
    chart.on("plotly_relayout", (change) => "shapes" in change || follow());
    shaders.push(() => Plotly.relayout(chart, { shapes: shadesFor(own) }));
  });
  new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && draw(), { rootMargin: "400px" })
    .observe(card);

  const onMark = (holder, span) => holder.querySelectorAll("[data-note]").forEach((button) => {
    button.onclick = () => {
      const ends = span();
      if (ends) addNote({ area: own.area, device: own.device, kind: own.kind, ...ends, note: button.dataset.note });
    };
  });
  onMark(card.querySelector(".span"), () => {
    const [from, to] = [start.value, end.value].map((text) => (text.trim() ? toTime(text) : NaN));
    end.setCustomValidity(from <= to ? "" : "Give two times like 2024-03-14 10:00, the earlier first.");
    return end.reportValidity() && { start: withOffset(from), end: withOffset(to) };
  });
  for (const episode of series.episodes) {
    const row = copyOf("episode"), [from, to] = [episode.start, episode.end].map(toTime);
    row.cells[0].textContent = `${toText(from)} to ${toText(to)}`;
    row.cells[1].textContent = episode.explanation;
    row.querySelector(".show").onclick = () => draw().then(() => {
      const margin = Math.max(to - from, (site.tick * 2 ** 32) / 200);
      return Plotly.relayout(chart, { "xaxis.range": [from - margin, to + margin].map(toText), "yaxis.autorange": true });
    });
    onMark(row, () => ({ start: episode.start, end: episode.end }));
    card.querySelector("tbody").append(row);
  }
  document.getElementById("explorer").append(card);
}

function addNote(note) {
  const same = notes.findIndex((old) => COLUMNS.slice(0, 5).every((key) => old[key] === note[key]));
  if (same >= 0 && notes[same].note in SHADES) notes.splice(same, 1);
  notes.push(note);
  showNotes();
}

function showNotes() {
  document.querySelector("#notes summary").textContent = `${notes.length} ${notes.length === 1 ? "note" : "notes"}`;
  document.querySelector("#notes tbody").replaceChildren(...notes.map((note, at) => {
    const row = copyOf("note");
    COLUMNS.forEach((key, place) => (row.insertCell(place).textContent = note[key]));
    row.querySelector("button").onclick = () => showNotes(notes.splice(at, 1));
    return row;
  }));
  document.getElementById("download").disabled = !notes.length;
  shaders.forEach((shade) => shade());
}

document.getElementById("download").onclick = () => {
  downloadCsv("notes.csv", COLUMNS, notes.map((note) => COLUMNS.map((key) => note[key])));
};

site.series.forEach(addSeries);
showNotes();
