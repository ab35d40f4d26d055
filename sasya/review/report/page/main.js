// Route the URL's hash to a view.
"use strict";

function renderRoute([section, first, second]) {
  const parseIndex = (text) => (/^\d+$/.test(text) && report.species[Number(text)] ? Number(text) : null);
  if (section === "species")
    return parseIndex(first) === null ? renderSpeciesTableView() : renderSpeciesView(parseIndex(first));
  if (section === "findings") {
    if (first === "species" && parseIndex(second) !== null)
      return renderFindingsView(first, parseIndex(second));
    return renderFindingsView(KINDS.has(first) ? first : null);
  }
  if (section === "sourcing") return renderSourcingView(first);
  if (section === "skipped") return renderSkippedView();
  return section === "decisions" ? renderDecisionsView() : renderOverview();
}

async function showRoute(event) {
  const hash = location.hash;
  const path = hash.split("/").slice(1);
  const main = document.querySelector("main");
  let view;
  try {
    if (!report) {
      report = await loadData("summary");
      decisions.initialize();
    }
    view = await renderRoute(path);
  } catch (error) {
    view = createNode("p.warning", { role: "alert" }, error.message);
  }
  if (hash !== location.hash) return; // The user navigated elsewhere while this view loaded.
  document.querySelector("dialog").close();
  setChildren(main, view);
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · Sasya`;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === `#/${path[0] ?? "overview"}` ? "page" : null;
  }
  if (event) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
}

addEventListener("hashchange", showRoute);
// Another tab of this report has changed the decisions.
addEventListener("storage", (event) => event.key === decisions.storageKey && decisions.initialize());
showRoute();
