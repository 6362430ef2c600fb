"use strict";
// Hands the reader a table that the page has built up.

function csvCell(cell) {
  if (typeof cell !== "string") return cell;
  // A quote keeps a spreadsheet from taking a name for a formula. A negative number is none.
  const guarded = /^-\d+(\.\d+)?$/.test(cell) ? cell : cell.replace(/^(?=[-+=@])/, "'");
  return `"${guarded.replaceAll('"', '""')}"`;
}

function downloadCsv(name, headings, rows) {
  const lines = [headings, ...rows.map((row) => row.map(csvCell))].map((row) => `${row.join(",")}\r\n`);
  const file = new Blob([lines.join("")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
}
