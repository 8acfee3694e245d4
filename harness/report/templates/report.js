"use strict";

const PAGE_ROWS = Number(document.body.dataset.pageRows);
const WORDS = new Intl.Collator("en", { numeric: true });

// The number that a cell starts with; NaN if there is none.
function magnitude(cell) {
  if (cell === "rounding error") return 0;
  return parseFloat(cell.replace("inf", "Infinity").replace(/[,<>]/g, ""));
}

// Cells without a number stay last, in either direction.
function sorted(rows, column, numeric, direction) {
  const keyed = rows.map((row) => ({ row, key: numeric ? magnitude(row[column]) : NaN }));
  keyed.sort((a, b) => {
    if (isNaN(a.key) !== isNaN(b.key)) return isNaN(a.key) ? 1 : -1;
    if (isNaN(a.key)) return direction * WORDS.compare(a.row[column], b.row[column]);
    return direction * ((a.key > b.key) - (a.key < b.key));
  });
  return keyed.map(({ row }) => row);
}

function rowElement(row, headings) {
  const element = document.createElement("tr");
  row.forEach((text, column) => {
    const cell = element.insertCell();
    cell.className = headings[column].className;
    if (cell.className === "judgement") cell.dataset.value = text;
    const holder = cell.className === "prose" ? cell.appendChild(document.createElement("div")) : cell;
    holder.textContent = text;
  });
  return element;
}

// Only one page of rows is ever in the document, which keeps long tables quick.
function enliven(group) {
  const body = group.querySelector("tbody");
  const headings = [...group.querySelectorAll("th")];
  const controls = group.querySelector(".controls");
  const stored = group.querySelector("script");
  let rows = stored
    ? JSON.parse(stored.textContent)
    : [...body.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  let matches = rows;
  let first = 0;

  function show() {
    const page = matches.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map((row) => rowElement(row, headings)));
    if (!controls) return;
    const [previous, next] = controls.querySelectorAll("button");
    previous.hidden = next.hidden = !stored;
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= matches.length;
    controls.querySelector("output").textContent = matches.length
      ? `${first + 1} to ${first + page.length} of ${matches.length.toLocaleString("en")}`
      : "No row matches";
  }

  function filter() {
    const words = (controls?.querySelector("input").value ?? "").toLowerCase().split(/\s+/);
    matches = rows.filter((row) => {
      const text = row.join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    first = 0;
    show();
  }

  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const ascending = heading.ariaSort !== "ascending";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = ascending ? "ascending" : "descending";
      rows = sorted(rows, column, heading.className === "number", ascending ? 1 : -1);
      filter();
    }),
  );
  if (controls) {
    controls.hidden = false;
    controls.querySelector("input").addEventListener("input", filter);
    for (const button of controls.querySelectorAll("button")) {
      button.addEventListener("click", () => {
        first += PAGE_ROWS * Number(button.dataset.step);
        show();
      });
    }
  }
  show();
}

document.querySelectorAll(".table").forEach(enliven);
