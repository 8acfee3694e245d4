"use strict";

// A cell is its text, [text] for a message, or [text, address] for a link.
const textOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);

const PAGE_ROWS = Number(document.body.dataset.pageRows);
const MOST_PRINTED = 250; // a longer table prints the page that is shown, and says so
const WORDS = new Intl.Collator("en");
const NUMBER_IN_NAME = /((?:(?<=^|[=\s[(])-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)/;
const counted = (number) => number.toLocaleString("en");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// A browser would end a line after the minus sign of 1e-9.
function words(text) {
  const whole = (number) => Object.assign(element("span", number), { className: "whole" });
  return text.split(/(\d[\d.]*e-\d+)/).map((part, index) => (index % 2 ? whole(part) : part));
}

function message(text) {
  return text.split(/`([^`]+)`/).flatMap((part, index) => (index % 2 ? element("code", part) : words(part)));
}

function content(cell) {
  if (!Array.isArray(cell)) return element("span", ...words(cell));
  if (cell.length === 1) return element("span", ...message(cell[0]));
  return Object.assign(element("a", cell[0]), { href: cell[1] });
}

for (const one of document.querySelectorAll(".headline, .caption")) one.replaceChildren(...words(one.textContent));
for (const one of document.querySelectorAll(".message")) one.replaceChildren(...message(one.textContent));

// Sorting. A key alternates between text and numbers, so that 0.05 comes before 0.1 inside a name too.

function sortKey(text, numeric) {
  if (numeric) {
    const number = text === "rounding error" ? 0 : parseFloat(text.replace("inf", "Infinity").replace(/[,<>]/g, ""));
    if (!isNaN(number)) return ["", number];
  }
  return text.split(NUMBER_IN_NAME).map((part, index) => (index % 2 ? Number(part) : part));
}

function compareKeys(one, other) {
  for (let index = 0; index < Math.min(one.length, other.length); index++) {
    const [a, b] = [one[index], other[index]];
    const order = a === b ? 0 : index % 2 ? (a > b) - (a < b) : WORDS.compare(a, b);
    if (order) return order;
  }
  return one.length - other.length;
}

// Blanks stay last, in either direction.
function sorted(rows, column, numeric, direction) {
  const keyed = rows.map((row) => ({ row, blank: !textOf(row[column]), key: sortKey(textOf(row[column]), numeric) }));
  keyed.sort((a, b) => a.blank - b.blank || direction * compareKeys(a.key, b.key));
  return keyed.map(({ row }) => row);
}

// Filtering. A word or number must stand whole: `optimal` is not in `suboptimal`, nor `k=1` in `k=1.25`.

function pattern(word, whole) {
  const letter = "[\\p{L}\\p{N}_]";
  const start = /^\d/.test(word) ? `(?<!${letter}|\\d\\.|\\de[-+])` : /^[\p{L}_]/u.test(word) ? `(?<!${letter})` : "";
  const end = /\d$/.test(word) ? `(?!${letter}|\\.\\d)` : whole && /[\p{L}_]$/u.test(word) ? `(?!${letter})` : "";
  return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + end, "u");
}

// A word that no row holds whole is still being typed, and stands for those that begin with it.
function filtered(rows, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return rows;
  for (const row of rows) row.text ??= row.map(textOf).join(" ").toLowerCase();
  const patterns = words.map((word) => {
    const whole = pattern(word, true);
    return rows.some((row) => whole.test(row.text)) ? whole : pattern(word, false);
  });
  return rows.filter((row) => patterns.every((each) => each.test(row.text)));
}

function rowElement(row, headings) {
  const cells = row.map((cell, column) => {
    const made = element("td", content(cell));
    made.className = headings[column].className;
    made.dataset.heading = headings[column].textContent;
    if (made.classList.contains("judgement")) made.dataset.value = textOf(cell);
    return made;
  });
  return element("tr", ...cells);
}

// An edge with more behind it fades, so that a number which is cut there does not look whole.
function fading(holder) {
  const mark = () => holder.classList.toggle("more", holder.scrollLeft + holder.clientWidth < holder.scrollWidth - 1);
  const observer = new ResizeObserver(mark);
  [holder, holder.firstElementChild].forEach((watched) => observer.observe(watched));
  holder.addEventListener("scroll", mark);
  return holder;
}

// Only one page of rows is ever in the document, which keeps long tables quick.
class Table {
  constructor(group) {
    this.group = group;
    this.headings = [...group.querySelectorAll("th")];
    this.rows = JSON.parse(group.querySelector("script").textContent);
    this.box = group.querySelector("input");
    this.buttons = group.querySelectorAll("button");
    this.state = { query: "", column: -1, direction: 1, first: 0, ...history.state?.[group.id] };
    this.headings.forEach((heading, column) => {
      // Not a <button>, which is left out of a copy, and of the headings that repeat in print.
      const label = Object.assign(element("span", ...heading.childNodes), { tabIndex: 0, role: "button" });
      heading.append(label);
      heading.addEventListener("click", () => this.sortBy(column));
      label.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        this.sortBy(column);
      });
    });
    if (this.box) {
      this.box.parentElement.hidden = false;
      this.box.value = this.state.query;
      this.box.addEventListener("input", () => this.change({ query: this.box.value, first: 0 }));
    }
    for (const button of this.buttons) {
      button.addEventListener("click", () => {
        if (button.ariaDisabled !== "true") this.change({ first: this.state.first + PAGE_ROWS * button.dataset.step });
      });
    }
    this.sort();
    this.show();
  }

  sortBy(column) {
    this.state = { ...this.state, column, direction: column === this.state.column ? -this.state.direction : 1 };
    this.sort();
    this.change({ first: 0 });
  }

  sort() {
    const { column, direction } = this.state;
    const heading = this.headings[column];
    if (!heading) return;
    this.headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    this.rows = sorted(this.rows, column, heading.classList.contains("number"), direction);
  }

  change(state) {
    Object.assign(this.state, state);
    this.show();
    remember();
  }

  show(mostRows = PAGE_ROWS) {
    const matches = filtered(this.rows, this.state.query);
    const isWhole = matches.length <= mostRows;
    const first = isWhole || this.state.first >= matches.length ? 0 : this.state.first;
    const page = isWhole ? matches : matches.slice(first, first + PAGE_ROWS);
    this.group.querySelector("tbody").replaceChildren(...page.map((row) => rowElement(row, this.headings)));
    const range = page.length ? `${counted(first + 1)} to ${counted(first + page.length)} of ${counted(matches.length)}` : "";
    const matching = this.state.query.trim() && ` that match “${this.state.query}”, of ${counted(this.rows.length)} in all`;
    const file = this.group.querySelector(".files a[href$='.csv']")?.getAttribute("href");
    this.group.querySelector(".cut").textContent =
      page.length < this.rows.length ? `Rows ${range || "0"}${matching}.${file ? ` All are in ${file}.` : ""}` : "";
    if (this.box) this.group.querySelector("output").textContent = range || "No row matches";
    // A button that is really disabled would drop the focus.
    for (const button of this.buttons) {
      button.ariaDisabled = button.dataset.step < 0 ? first === 0 : first + page.length >= matches.length;
    }
  }
}

const tables = [...document.querySelectorAll(".table")].map((group) => new Table(group));
document.querySelectorAll(".scroll").forEach(fading);
document.body.classList.add("live");

// Back from a certificate finds each table as it was left.
function remember() {
  try {
    history.replaceState(Object.fromEntries(tables.map(({ group, state }) => [group.id, state])), "");
  } catch {
    // Safari limits how often, and the tables work without it.
  }
}

// An instance's view opens at its anchor, so that it can be linked to and Back closes it.

const HOW_IT_ENDED = ["Status", "Claimed", "Seconds", "Error", "Gap at most", "Reason"];
const dialog = document.querySelector("dialog");
let views;
let cameFromReport = false;

function grid(title, headings, rows) {
  const header = headings.map(([text, className]) => Object.assign(element("th", text), { className }));
  const body = element("tbody", ...rows.map((row) => rowElement(row, header)));
  const holder = element("div", element("table", element("thead", element("tr", ...header)), body));
  return [element("h3", title), fading(Object.assign(holder, { className: "scroll", tabIndex: 0 }))];
}

// How each solve ended, and then its many measurements, in a column of its own.
function solvesOf(anchor) {
  const table = tables.find(({ group }) => group.id === "table-solves");
  const rows = table?.rows.filter((row) => row[0][1] === anchor) ?? [];
  if (!rows.length) return [];
  const columns = table.headings
    .map((heading, index) => ({ title: heading.textContent, kind: heading.classList[0], cells: rows.map((row) => row[index]) }))
    .filter(({ title, cells }) => !["Instance", "Problem", "Program", "Solver"].includes(title) && cells.some(Boolean));
  const [program, solver] = ["Program", "Solver"].map((title) => table.headings.findIndex((one) => one.textContent === title));
  const names = rows.map((row) => `${row[program]}/${row[solver]}${row[0][0].match(/, component \d+$/) ?? ""}`);
  const main = columns.filter(({ title }) => HOW_IT_ENDED.includes(title));
  const others = columns.filter((column) => !main.includes(column) && column.kind === "number");
  const measured = names.flatMap((_, index) => (others.some(({ cells }) => cells[index]) ? [index] : []));
  return [
    ...grid(
      "Solves",
      [["Solve", "prose name"], ...main.map(({ title, kind }) => [title, kind])],
      names.map((name, index) => [name, ...main.map(({ cells }) => cells[index])]),
    ),
    ...(others.length
      ? grid(
          "Measurements",
          [["Measure", "text name"], ...measured.map((index) => [names[index], "number"])],
          others.map(({ title, cells }) => [title, ...measured.map((index) => cells[index])]),
        )
      : []),
  ];
}

function showView() {
  const anchor = location.hash;
  if (anchor.startsWith("#instance-")) views ??= JSON.parse(document.querySelector("#views")?.textContent ?? "{}");
  if (!views?.[anchor]) return dialog.close();
  const [name, facts] = views[anchor];
  const lists = facts.flatMap(([title, lines]) => {
    const items = lines.flatMap(([label, own]) => [element("dt", label), ...own.map((line) => element("dd", content(line)))]);
    return [element("h3", title), element("dl", ...items)];
  });
  document.querySelector("#view-title").textContent = name;
  document.querySelector("#view").replaceChildren(...lists, ...solvesOf(anchor));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

addEventListener("hashchange", () => {
  cameFromReport = !dialog.open;
  showView();
  remember();
});
dialog.addEventListener("close", () => {
  if (dialog.open || !views?.[location.hash]) return;
  if (cameFromReport) history.back();
  else history.replaceState(history.state, "", location.href.split("#")[0]);
});
dialog.querySelector("button").addEventListener("click", () => dialog.close());
dialog.addEventListener("click", (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const isOutside = event.x < left || event.x > right || event.y < top || event.y > bottom;
  if (event.target === dialog && isOutside) dialog.close();
});
showView();

// Paper cannot scroll. A table that is too wide breaks its names, and if that is not enough, lists each row's cells.

function fit(holder) {
  const isTooWide = () => holder.firstElementChild.offsetWidth > holder.clientWidth;
  holder.classList.remove("tight", "listed");
  if (isTooWide()) holder.classList.add("tight");
  return isTooWide() && holder.classList.toggle("listed");
}

addEventListener("beforeprint", () => {
  document.body.classList.add("paper");
  for (const table of tables) {
    table.show(MOST_PRINTED);
    if (fit(table.group.querySelector(".scroll"))) table.show();
  }
  dialog.querySelectorAll(".scroll").forEach(fit);
});
addEventListener("afterprint", () => {
  document.body.classList.remove("paper");
  tables.forEach((table) => table.show());
});
