// The components that views share. Text enters the page only as text nodes and attributes.
"use strict";

let report; // data/summary.js, once it has loaded.

const resolvers = new Map();
const pendingLoads = new Map();

function receiveData(name, value) {
  resolvers.get(name)(value);
}

// A `file:` page cannot fetch files, but it can run them as scripts.
function loadData(name) {
  if (!pendingLoads.has(name)) {
    pendingLoads.set(
      name,
      new Promise((resolve, reject) => {
        resolvers.set(name, resolve);
        const rejectLoad = () =>
          reject(
            new Error(
              `Cannot read data/${name}.js. Copy the report's whole directory, or run "dvc repro report".`,
            ),
          );
        document.head.append(
          createNode("script", { src: `data/${name}.js`, onerror: rejectLoad, onload: rejectLoad }),
        );
      }),
    );
  }
  return pendingLoads.get(name);
}

// Private thumbnails are files outside the report's directory, which a pulled copy lacks.
const PRIVATE_PLACEHOLDER = `data:image/svg+xml,${encodeURIComponent(
  `<svg xmlns="http://www.w3.org/2000/svg" width="128" height="128" viewBox="0 0 128 128">
    <text x="64" y="70" text-anchor="middle" font-family="sans-serif" font-size="18" fill="gray">not shared</text>
  </svg>`,
)}`;

const SVG_TAGS = new Set(["svg", "circle"]);

// createNode("a.more", { href }, "text", child) returns an element with classes and attributes.
function createNode(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  if (tag === "img")
    node.onerror = () => node.src === PRIVATE_PLACEHOLDER || (node.src = PRIVATE_PLACEHOLDER);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(node.style, value);
    else if (key.startsWith("on")) node[key] = value;
    else if (value != null) node.setAttribute(key, value);
  }
  return setChildren(node, children);
}

function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const numberFormat = new Intl.NumberFormat("en-US");
const formatCount = (value) => numberFormat.format(value);
const pluralize = (value, noun) => `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;
const formatPercent = (share) => `${Math.round(100 * share)}%`;
const sumBy = (items, key) => items.reduce((total, item) => total + item[key], 0);
const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const normalizeQuery = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
const getSpeciesName = (speciesIndex) => report.species[speciesIndex].name;
const renderSpeciesLink = (speciesIndex) =>
  createNode("a.name", { href: `#/species/${speciesIndex}` }, getSpeciesName(speciesIndex));
const renderPanel = (title, ...children) => createNode("section.panel", createNode("h2", title), children);
const renderNote = (...children) => createNode("p.note", children);

const UNCLEAR_COLOR = "#aab1a8";
const BALANCED_COLOR = "#4f8fb5";
// By a value's index in its axis.
const PALETTE = ["#cf6fb0", "#4c9a52", "#e0783a", "#4f8fb5", "#d9b630", "#8a6fd0", "#3fb0a5", "#c8553d"];
const GOLDEN_ANGLE = 137.508;
// CSS accepts these keywords as colors, but they are not color names.
const CSS_KEYWORD =
  /^(inherit|initial|unset|revert|transparent|currentcolor|(in)?active.*|background|button.*|canvas|field|highlight|mark|menu|scrollbar|window.*|.*text)$/i;
const MAX_BAR_SEGMENTS = 12;
const MIN_LABELED_SHARE = 0.075;

const listClearValues = (axis) => axis.values.filter((value) => value !== axis.unclearLabel);

function getValueColor(axis, valueIndex) {
  const value = axis.values[valueIndex];
  if (value === undefined || value === axis.unclearLabel) return UNCLEAR_COLOR;
  if (/^[a-z]+$/i.test(value) && !CSS_KEYWORD.test(value) && CSS.supports("color", value)) return value;
  return PALETTE[valueIndex] ?? `hsl(${(valueIndex * GOLDEN_ANGLE) % 360} 45% 58%)`;
}

const renderSwatch = (color) => createNode("span.swatch", { style: { background: color } });

// `row` is from the sourcing list or the unexpected values.
function renderAxisValue(row) {
  if (row.value === "any") return `any ${row.axis}`;
  const axis = report.axes.find(({ name }) => name === row.axis);
  return [axis && renderSwatch(getValueColor(axis, axis.values.indexOf(row.value))), row.value];
}

// A distribution lists [value index, photos before balancing, files after it]. Beyond
// MAX_BAR_SEGMENTS, the rarest values share one segment.
function createSegments(axis, distribution) {
  const segments = distribution.map(([valueIndex, before, after]) => ({
    valueIndex,
    label: axis.values[valueIndex],
    before,
    after,
  }));
  const addColor = (segment) => ({ ...segment, color: getValueColor(axis, segment.valueIndex) });
  if (segments.length <= MAX_BAR_SEGMENTS) return segments.map(addColor);
  segments.sort((a, b) => b.before - a.before);
  const rarest = segments.splice(MAX_BAR_SEGMENTS - 1);
  return [
    ...segments.map(addColor),
    {
      label: pluralize(rarest.length, "other value"),
      color: UNCLEAR_COLOR,
      before: sumBy(rarest, "before"),
      after: sumBy(rarest, "after"),
    },
  ];
}

// `phase` is "before" or "after".
function renderBar(segments, phase, hasLabels = false) {
  const total = sumBy(segments, phase);
  const visible = segments.filter((segment) => segment[phase]);
  const describeSegment = (segment) =>
    `${segment.label}: ${formatCount(segment[phase])} (${formatPercent(segment[phase] / total)})`;
  return createNode(
    "div.bar",
    { role: "img", "aria-label": visible.map(describeSegment).join(", ") || "none" },
    visible.map((segment) =>
      createNode(
        "span",
        { title: describeSegment(segment), style: { flexGrow: segment[phase], background: segment.color } },
        hasLabels &&
          segment[phase] / total >= MIN_LABELED_SHARE &&
          createNode("b", formatPercent(segment[phase] / total)),
      ),
    ),
  );
}

function renderComparison(segments, renderLabel = (label) => label) {
  const visible = segments.filter(({ before, after }) => before + after);
  if (!visible.length) return renderNote("No photo has a clear value.");
  return [
    createNode(
      "div.compare",
      createNode("span", "Before"),
      renderBar(visible, "before", true),
      createNode("span", "After"),
      renderBar(visible, "after", true),
    ),
    createNode(
      "ul.legend",
      visible.map(({ label, color, before, after }) =>
        createNode(
          "li",
          renderSwatch(color),
          renderLabel(label),
          " ",
          createNode("span.muted", `${formatCount(before)} → ${formatCount(after)}`),
        ),
      ),
    ),
  ];
}

const renderAxisPanels = (distributions) =>
  report.axes.map((axis, axisIndex) =>
    renderPanel(capitalize(axis.name), renderComparison(createSegments(axis, distributions[axisIndex]))),
  );

function renderTiles(entries) {
  return createNode(
    "dl.tiles",
    entries.map(([label, value, caption]) =>
      createNode(
        "div",
        createNode("dt", label),
        createNode("dd", createNode("strong", value), createNode("span", caption)),
      ),
    ),
  );
}

// Each column is {title, cell(row), value(row)?, className?}. One with `value` is sortable.
// `state` keeps the query and the sort order while the user is on another view.
function renderTable(rows, columns, { getSearchText, placeholder, state = {} } = {}) {
  const PAGE_SIZE = 100;
  const body = createNode("tbody");
  const status = createNode("p.muted", { role: "status" });
  const moreButton = createNode("button.more", { onclick: showMore }, "Show more");
  const searchTexts = getSearchText && new Map(rows.map((row) => [row, normalizeQuery(getSearchText(row))]));
  let matchingRows;

  const getCellClass = (column) => column.className ?? "";
  const headers = columns.map((column, index) =>
    createNode(
      "th",
      { scope: "col", class: getCellClass(column) },
      column.value ? createNode("button", { onclick: () => sortBy(index) }, column.title) : column.title,
    ),
  );

  function sortBy(index) {
    const isNumeric = rows.some((row) => typeof columns[index].value(row) === "number");
    state.isDescending = state.sortIndex === index ? !state.isDescending : isNumeric;
    state.sortIndex = index;
    renderRows();
  }

  function showMore(event) {
    const start = body.children.length;
    body.append(
      ...matchingRows.slice(start, start + PAGE_SIZE).map((row) =>
        createNode(
          "tr",
          columns.map((column) => createNode("td", { class: getCellClass(column) }, column.cell(row))),
        ),
      ),
    );
    moreButton.hidden = body.children.length >= matchingRows.length;
    status.textContent = `${formatCount(body.children.length)} of ${formatCount(matchingRows.length)}`;
    if (event) body.children[start].querySelector("a")?.focus();
  }

  function renderRows() {
    const words = normalizeQuery(state.query ?? "").split(/\s+/);
    matchingRows = rows.filter(
      (row) => !searchTexts || words.every((word) => searchTexts.get(row).includes(word)),
    );
    if (state.sortIndex != null) {
      const { value } = columns[state.sortIndex];
      const { compare } = new Intl.Collator();
      const compareValues = (a, b) => (typeof a === "number" ? a - b : compare(a, b));
      matchingRows.sort((a, b) => compareValues(value(a), value(b)) * (state.isDescending ? -1 : 1));
    }
    headers.forEach((header, index) => {
      header.ariaSort = index !== state.sortIndex ? null : state.isDescending ? "descending" : "ascending";
    });
    setChildren(body);
    showMore();
  }

  renderRows();
  const oninput = (event) => {
    state.query = event.target.value;
    renderRows();
  };
  return createNode(
    "div",
    getSearchText &&
      createNode(
        "div.toolbar",
        createNode("input", {
          type: "search",
          placeholder,
          "aria-label": placeholder,
          value: state.query,
          oninput,
        }),
        status,
      ),
    createNode("div.scroll", createNode("table", createNode("thead", createNode("tr", headers)), body)),
    moreButton,
  );
}
