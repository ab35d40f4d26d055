// The overview, the sourcing list and the skipped files.
"use strict";

// Species are classified by the first two values of the first axis, as in metrics/balance.csv.
function listBalanceClasses() {
  const [axis] = report.axes;
  if (!axis || listClearValues(axis).length < 2) return [];
  const [first, second] = [0, 1].map((index) => ({
    label: `${axis.values[index]}-heavy`,
    color: getValueColor(axis, index),
  }));
  return [
    first,
    { label: "balanced", color: BALANCED_COLOR },
    second,
    { label: `neither ${axis.name}`, color: UNCLEAR_COLOR },
  ];
}

// Returns an index into listBalanceClasses(). `phase` is "before" or "after".
function classifyBalance(species, phase) {
  const [firstCount, secondCount] = [0, 1].map((valueIndex) => {
    const [, before = 0, after = 0] = species.distributions[0]?.find(([index]) => index === valueIndex) ?? [];
    return { before, after }[phase];
  });
  if (!firstCount && !secondCount) return 3;
  const minCount = report.rareShare * (firstCount + secondCount) - 1e-9;
  if (secondCount < minCount) return 0;
  return firstCount < minCount ? 2 : 1;
}

function renderBalancePanel() {
  const segments = listBalanceClasses().map((balanceClass) => ({ ...balanceClass, before: 0, after: 0 }));
  if (!segments.length) return null;
  for (const species of report.species) {
    for (const phase of ["before", "after"]) segments[classifyBalance(species, phase)][phase] += 1;
  }
  const renderSearchLink = (query) =>
    createNode(
      "a",
      {
        href: "#/species",
        onclick: () => {
          speciesTableState.query = query;
        },
      },
      query,
    );
  return renderPanel("Species, by what they show", renderComparison(segments, renderSearchLink));
}

function sumDistributions(axisIndex) {
  const entries = report.species.flatMap((species) => species.distributions[axisIndex]);
  const totals = Map.groupBy(entries, ([valueIndex]) => valueIndex)
    .entries()
    .map(([valueIndex, group]) => [valueIndex, sumBy(group, 1), sumBy(group, 2)]);
  return totals.toArray().sort(([a], [b]) => a - b);
}

function renderOverview() {
  const getTotal = (key) => sumBy(report.species, key);
  const unusedCount =
    getTotal("photos") - getTotal("train") + getTotal("repeats") - getTotal("heldOut") - getTotal("leftOut");
  const topSpecies = listSpeciesRows()
    .sort((a, b) => b.attention - a.attention)
    .slice(0, 6);
  const renderAllLink = (href, text) => createNode("a.all", { href }, text);
  return [
    createNode(
      "h1",
      `${pluralize(getTotal("photos"), "photo")} of ${formatCount(report.species.length)} species`,
    ),
    report.blurredCount > 0 &&
      createNode(
        "p.warning",
        `${pluralize(report.blurredCount, "thumbnail")} had only an 8×8 preview, `,
        "as the photos were unavailable. With them mounted, run ",
        createNode("code", "dvc repro"),
        ".",
      ),
    renderTiles([
      [
        "Training files",
        formatCount(getTotal("train")),
        `${formatCount(getTotal("repeats"))} of them are repeats`,
      ],
      ["Held out", formatCount(getTotal("heldOut")), "for validation and test"],
      ["Not needed", formatCount(unusedCount), "similar to a kept photo"],
      ["Left out", formatCount(getTotal("leftOut")), "copies, suspects, decisions"],
      ["To collect", formatCount(getTotal("need")), `photos, for ${pluralize(report.gaps.count, "gap")}`],
    ]),
    report.axes.length > 0 &&
      createNode(
        "div.columns",
        renderAxisPanels(report.axes.map((_, axisIndex) => sumDistributions(axisIndex))),
        renderBalancePanel(),
      ),
    renderMetricsPanel(),
    renderPanel(
      ["Species that need attention", renderAllLink("#/species", "All species")],
      renderTable(
        topSpecies,
        createSpeciesColumns().map(({ value, ...column }) => column),
      ),
    ),
    createNode(
      "div.columns",
      renderPanel(
        ["Findings", renderAllLink("#/findings", "Review")],
        createNode(
          "ul.counts",
          [...KINDS].map(([kind, { title }]) =>
            createNode(
              "li",
              createNode("a", { href: `#/findings/${kind}` }, title),
              createNode("strong", formatCount(report.findingCounts[kind] ?? 0)),
            ),
          ),
          createNode(
            "li",
            createNode("a", { href: "#/sourcing/unexpected" }, "Unexpected values"),
            createNode("strong", formatCount(report.unexpectedCount)),
          ),
        ),
      ),
      renderPanel(
        ["To collect first", renderAllLink("#/sourcing", "Full list")],
        !report.gaps.count
          ? renderNote("No gap is known.")
          : createNode(
              "ul.counts",
              report.gaps.first.map((gap) =>
                createNode(
                  "li",
                  createNode("span", renderAxisValue(gap), " ", renderGapSpecies(gap)),
                  createNode("strong", formatCount(gap.need)),
                ),
              ),
            ),
      ),
      renderPanel(
        [
          "Skipped files",
          report.skipped.count > 0 && renderAllLink("#/skipped", `All ${formatCount(report.skipped.count)}`),
        ],
        !report.skipped.count
          ? renderNote("Every file was used.")
          : createNode(
              "ul.counts",
              report.skipped.reasons.map(([reason, fileCount]) =>
                createNode(
                  "li",
                  createNode("span", capitalize(reason)),
                  createNode("strong", formatCount(fileCount)),
                ),
              ),
            ),
      ),
    ),
  ];
}

function renderMetricsPanel() {
  const { summary, accuracy, entropy } = report.metrics;
  const formatShare = (value) => `${(100 * value).toFixed(1)}%`;
  const formatPoints = (value) => `${value > 0 ? "+" : ""}${(100 * value).toFixed(1)}`.replace("-", "−");
  const getTone = (row) => (row.gain_low > 0 ? "kept" : row.gain_high < 0 ? "dropped" : "");
  const renderMetric = (label, value) =>
    createNode("li", createNode("span", label), createNode("strong", value));
  return renderPanel(
    "Did balancing help?",
    createNode(
      "div.metrics",
      createNode(
        "div",
        !accuracy.length
          ? renderNote("No photo is held out for validation, so accuracy is not measured.")
          : [
              renderTable(accuracy, [
                { title: "Held-out accuracy", className: "wrap", cell: (row) => capitalize(row.measure) },
                { title: "Photos", className: "number wide", cell: (row) => formatCount(Number(row.photos)) },
                {
                  title: "Random picks",
                  className: "number wide",
                  cell: (row) => formatShare(row.count_balanced),
                },
                {
                  title: "This set",
                  className: "number",
                  cell: (row) => createNode("strong", formatShare(row.accuracy)),
                },
                {
                  title: "Gain",
                  className: "number",
                  cell: (row) =>
                    createNode("span.tag", { "data-tone": getTone(row) }, formatPoints(row.gain)),
                },
                {
                  title: "95% interval",
                  className: "number wrap",
                  cell: (row) => `${formatPoints(row.gain_low)} to ${formatPoints(row.gain_high)}`,
                },
              ]),
              createNode(
                "p.legend.muted",
                "A linear probe trained on this set, against one trained on random picks under the same cap.",
              ),
            ],
      ),
      createNode(
        "ul.counts",
        entropy.map(({ axis, before, after }) =>
          before && after
            ? renderMetric(
                `${capitalize(axis)} entropy, bits`,
                `${Number(before).toFixed(2)} → ${Number(after).toFixed(2)}`,
              )
            : null,
        ),
        summary.floors_met != null && renderMetric("Floors met", formatPercent(summary.floors_met)),
        renderMetric("Distance to a kept photo", summary.coverage_distance.toFixed(3)),
      ),
    ),
  );
}

let speciesIndices;

function renderGapSpecies(gap) {
  speciesIndices ??= new Map(report.species.map(({ name }, speciesIndex) => [name, speciesIndex]));
  return speciesIndices.has(gap.species) ? renderSpeciesLink(speciesIndices.get(gap.species)) : gap.species;
}

function createGapColumns() {
  const createNumberColumn = (title, key, className = "number") => ({
    title,
    className,
    cell: (gap) => (gap.status === "unknown" ? createNode("span.muted", "–") : gap[key]),
    value: (gap) => Number(gap[key]),
  });
  const renderSearchLink = ({ link }) =>
    /^https?:\/\//.test(link ?? "") &&
    createNode("a", { href: link, target: "_blank", rel: "noreferrer" }, "Search ↗");
  return [
    { title: "Species", className: "wrap", cell: renderGapSpecies, value: (gap) => gap.species },
    { title: "Value", cell: renderAxisValue, value: (gap) => gap.value },
    {
      title: "Status",
      className: "wide",
      cell: (gap) => createNode("span.tag", { "data-tone": gap.status }, gap.status),
      value: (gap) => gap.status,
    },
    createNumberColumn("Have", "have", "number wide"),
    createNumberColumn("Need", "need"),
    createNumberColumn("Priority", "priority", "number wide"),
    { title: "Evidence", className: "wrap wide", cell: (gap) => gap.evidence },
    { title: "iNaturalist", cell: renderSearchLink },
  ];
}

function renderUnexpectedPanel(rows, firstColumnIndex = 0) {
  return (
    rows.length > 0 &&
    renderPanel(
      "Values that no source expects",
      renderNote("Possible contamination, or news to the sources."),
      renderTable(
        rows,
        [
          { title: "Species", className: "wrap", cell: renderGapSpecies, value: (row) => row.species },
          { title: "Value", cell: renderAxisValue, value: (row) => row.value },
          {
            title: "Photos",
            className: "number",
            cell: (row) => row.photos,
            value: (row) => Number(row.photos),
          },
          { title: "Expected", className: "wrap", cell: (row) => row.expected },
          { title: "Clearest photo", className: "wrap wide", cell: (row) => row.source_path },
        ].slice(firstColumnIndex),
      ),
    )
  );
}

async function renderSourcingView(subpage) {
  const { gaps, unexpected } = await loadData("sourcing");
  if (subpage === "unexpected")
    return [
      createNode("h1", "Possible contamination"),
      renderUnexpectedPanel(unexpected) || renderNote("None."),
    ];
  return [
    createNode("h1", "Sourcing list"),
    renderNote(
      "What balancing cannot supply, the most urgent first. The same list is in ",
      createNode("code", "data/sourcing.csv"),
      ".",
      unexpected.length > 0 && [
        " See also ",
        createNode("a", { href: "#/sourcing/unexpected" }, pluralize(unexpected.length, "unexpected value")),
        ".",
      ],
    ),
    createNode(
      "section.panel",
      !gaps.length
        ? renderNote("No gap is known.")
        : renderTable(gaps, createGapColumns(), {
            getSearchText: (gap) => `${gap.species} ${gap.axis} ${gap.value} ${gap.status}`,
            placeholder: "Search species, value or status",
          }),
    ),
  ];
}

async function renderSkippedView() {
  const files = await loadData("skipped");
  const createColumn = (title, key) => ({
    title,
    className: "wrap",
    cell: (file) => file[key],
    value: (file) => file[key],
  });
  return [
    createNode("h1", "Skipped files"),
    renderNote(
      files.length < report.skipped.count &&
        `The first ${formatCount(files.length)} of ${formatCount(report.skipped.count)}. `,
      "The whole list is in ",
      createNode("code", "data/skipped.csv"),
      ".",
    ),
    createNode(
      "section.panel",
      renderTable(files, [createColumn("File", "source_path"), createColumn("Reason", "reason")], {
        getSearchText: (file) => `${file.source_path} ${file.reason}`,
        placeholder: "Search files",
      }),
    ),
  ];
}
