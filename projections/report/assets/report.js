"use strict";
// Text from the ledger enters the page only as text nodes.
const { chains, events, sources, rows, keys, writers, modes } = JSON.parse(document.getElementById("evidence").textContent);
const dialog = document.querySelector("dialog");
const SIGNS = { passed: "✓", failed: "✕", missing: "?", not_run: "–" };
const LISTED = 12;

function node(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const link = (key) => Object.assign(node("a", "", chains[key].title), { href: `#${key}` });
const step = (name, ...children) => node("li", "", node("p", "over", name), ...children);
const quiet = (...children) => node("p", "quiet", ...children);

function gateStep(key, isChosen) {
  const { state, advisory, reason, requires = [] } = chains[key];
  const mark = node("span", `state ${state}${advisory ? " advisory" : ""}`, `${SIGNS[state]} ${state.replace("_", " ")}`);
  return step(
    advisory ? "Advisory gate" : "Gate",
    node("p", "", mark, " ", !isChosen && link(key), !isChosen && ": ", reason),
    ...requires.map((text) => quiet("requires ", node("span", "declared", text))),
  );
}

function eventStep(at) {
  const { id, kind, time, log, index } = events[at];
  return step(
    "Signed event",
    node("p", "", node("b", "", kind), ` at ${time.slice(0, 19).replace("T", " ")} UTC, number ${index} in its event log`),
    quiet("id ", node("code", "", id)),
    quiet(`by ${writers[log]}, with the key `, node("code", "", keys[log])),
  );
}

function citedStep(fact, source) {
  const lines = fact.rows.map((at) => {
    const [place, text, cited] = rows[at];
    return node("tr", cited ? "cited" : "", node("th", "", node("span", "", cited && "▶ ", place)), node("td", "", text));
  });
  const absent = source.erased ? "These bytes were redacted." : "These bytes cannot be shown.";
  return step(
    source.role ? `Cited in the ${source.role} file` : "Cited",
    fact.summary && node("p", "", fact.summary),
    lines.length ? node("table", "excerpt", ...lines) : node("p", "", absent),
    fact.more && quiet(fact.summary ? `And ${fact.more} more.` : `It cites ${fact.more} more.`),
    quiet("object ", node("code", "", source.object)),
  );
}

function factLine(fact) {
  const { basis, run, mode, retracted, parser } = sources[fact.source];
  const origin = run ? [` by the parser ${parser}, in run ${run} `, node("span", `mode ${mode}`, modes[mode])] : [];
  return [
    node("p", "", node("span", basis, fact.title)),
    quiet(basis, ...origin, retracted && " ", retracted && node("span", "flag", "retracted")),
  ];
}

// Facts that were read from the same lines share their event and excerpt.
function factSteps(facts) {
  const groups = new Map();
  for (const fact of facts) {
    const place = `${fact.source} ${fact.rows} ${fact.summary}`;
    groups.set(place, [...(groups.get(place) ?? []), fact]);
  }
  return [...groups.values()].flatMap((group) => {
    const source = sources[group[0].source];
    return [step("Fact", ...group.flatMap(factLine)), eventStep(source.event), citedStep(group[0], source)];
  });
}

function stepsOf(key) {
  const chain = chains[key];
  const gates = (chain.gates ?? []).map((gate) => gateStep(gate, false));
  if ("source" in chain) return [...gates, ...factSteps([chain])];
  const facts = chain.facts ?? [];
  const others = facts.slice(LISTED).map((fact) => node("p", "", link(fact), ` in run ${sources[chains[fact].source].run}`));
  return [
    chain.state ? gateStep(key, true) : chain.reason && step("Says", node("p", "", chain.reason)),
    chain.basis && step("Basis", node("p", "", node("span", chain.basis, chain.basis), ", which passes no gate")),
    ...gates,
    ...factSteps(facts.slice(0, LISTED).map((fact) => chains[fact])),
    others.length && step("More facts", ...others),
    ...(chain.events ?? []).map(eventStep),
  ].filter(Boolean);
}

function open(key) {
  if (!Object.hasOwn(chains, key)) return false;
  dialog.querySelector("h2").textContent = chains[key].title;
  dialog.querySelector("ol").replaceChildren(...stepsOf(key));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
  dialog.scrollTop = 0;
  return true;
}

// The address says which evidence is open, so Back goes to the evidence before it, and at last closes the panel.
let cameFrom;
const depth = () => history.state?.depth ?? 0;
const follow = () => open(location.hash.slice(1)) || dialog.close();

function leave() {
  if (depth()) return history.go(-depth());
  history.replaceState(history.state, "", location.href.split("#")[0]);
  dialog.close();
}

document.addEventListener("click", (click) => {
  const chosen = click.target.closest("a[href^='#']");
  const key = chosen?.getAttribute("href").slice(1);
  if (Object.hasOwn(chains, key)) {
    click.preventDefault();
    if (!dialog.open) cameFrom = chosen;
    // A page that was opened at some evidence has no entry without it to go back to.
    if (dialog.open && !depth()) history.replaceState(history.state, "", `#${key}`);
    else history.pushState({ ...history.state, depth: depth() + 1 }, "", `#${key}`);
    follow();
  } else if (click.target.closest("dialog button") || (click.target === dialog && click.offsetX < 0)) leave();
  else document.getElementById(key)?.closest("details")?.setAttribute("open", "");
});
dialog.addEventListener("cancel", (cancel) => {
  cancel.preventDefault();
  leave();
});
// Going back moves the focus to the section in the address, after the browser has restored it.
dialog.addEventListener("close", () => setTimeout(() => dialog.open || cameFrom?.focus({ preventScroll: true })));
addEventListener("popstate", follow);
follow();

const comparison = document.getElementById("compare");
if (comparison) {
  const [first, second, everything] = comparison.querySelectorAll("select, input");
  const columns = new Map([...comparison.querySelectorAll("tr:not(.part)")].map((row) => [row, [...row.cells]]));
  const compare = () => {
    for (const [row, [name, ...cells]] of columns) {
      const [left, right] = [first, second].map((side) => cells[side.selectedIndex].cloneNode(true));
      row.replaceChildren(name, left, right);
      if (row.parentNode.tagName === "THEAD") continue;
      const held = [left, right].map((cell) => cell.dataset.n).filter(Boolean);
      // A start that failed has few results, and their absence would bury the differences.
      if (held.length === 1) row.className = "results" in row.parentNode.dataset ? "lone" : "differs";
      else row.className = held[0] === held[1] ? "same" : "differs";
      row.classList.toggle("same", held.length === 2 && held[0] === held[1]);
      row.hidden = !held.length || ((row.className !== "differs" || "minor" in row.dataset) && !everything.checked);
    }
    for (const part of comparison.querySelectorAll("tbody")) {
      const [differ, same, lone] = [".differs", ".same", ".lone"].map((kind) => part.querySelectorAll(kind).length);
      const shown = part.querySelectorAll(".differs:not([hidden])").length;
      const counts = [`${differ} different${shown < differ ? ` (${shown} shown)` : ""}`, `${same} the same`, lone && `${lone} of only one`];
      part.querySelector("small").textContent = counts.filter(Boolean).join(", ");
    }
  };
  // The browser's own memory of the controls would come back without the table, so the page keeps its own.
  comparison.addEventListener("change", () => {
    history.replaceState({ ...history.state, pair: [first.selectedIndex, second.selectedIndex, everything.checked] }, "");
    compare();
  });
  const pair = history.state?.pair;
  if (pair?.every((at) => at < first.length)) [first.selectedIndex, second.selectedIndex, everything.checked] = pair;
  comparison.querySelector(".controls").hidden = false;
  compare();
}

// Paper cannot be unfolded. Where the runs are many, it has those that the reader opened.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open], .facts, .run)")];
  for (const each of unfolded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of unfolded) each.open = false;
});
