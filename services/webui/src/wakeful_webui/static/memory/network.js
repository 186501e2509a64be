// Draws facts as a network. Labels go to a canvas, so they cannot become markup.

const STYLESHEET_ID = "__________cytoscape_stylesheet";
const PADDING_PX = 24;

async function loadCytoscape() {
  // Unless this id exists, cytoscape adds an inline style, which the page's policy forbids. memory.css has its one rule.
  if (!document.getElementById(STYLESHEET_ID)) {
    document.head.append(Object.assign(document.createElement("meta"), { id: STYLESHEET_ID }));
  }
  return (await import("../vendor/cytoscape.js")).default;
}

export const isSuperseded = (fact) => fact.until !== null && new Date(fact.until) <= new Date();

export const entitiesOf = (facts) => [...new Set(facts.flatMap((fact) => [fact.subject, fact.object]))];

function elementsOf(facts) {
  const ids = new Map(entitiesOf(facts).map((name, place) => [name, `entity-${place}`]));
  const nodes = [...ids].map(([name, id]) => {
    const degree = facts.filter((fact) => fact.subject === name || fact.object === name).length;
    return { data: { id, name, size: Math.min(14 + 4 * degree, 40) } };
  });
  const edges = facts.map((fact) => ({
    data: { source: ids.get(fact.subject), target: ids.get(fact.object), name: fact.relation.replaceAll("_", " ") },
    classes: isSuperseded(fact) ? "superseded" : "",
  }));
  return [...nodes, ...edges];
}

/** A canvas cannot read the theme, so memory.css puts its colours in properties that the container does not use. */
function styleFor(container) {
  const { color, backgroundColor, caretColor: accent, textDecorationColor: muted, fontFamily } = getComputedStyle(container);
  const label = {
    label: "data(name)",
    "font-family": fontFamily.replace(/[^\w ,-]/g, ""),
    "text-wrap": "ellipsis",
    "text-max-width": 130,
    "text-outline-color": backgroundColor,
    "text-outline-width": 2,
  };
  const node = { color, "font-size": 13, "text-valign": "bottom", "text-margin-y": 4, "background-color": accent };
  const edge = { color: muted, "font-size": 10, width: 1.2, "line-color": muted, "curve-style": "bezier" };
  return [
    { selector: "node", style: { ...label, ...node, width: "data(size)", height: "data(size)" } },
    { selector: "edge", style: { ...label, ...edge, "target-arrow-shape": "triangle", "target-arrow-color": muted } },
    { selector: ".superseded", style: { "line-style": "dashed", "line-opacity": 0.5 } },
  ];
}

/** Resolves to a function that takes the drawing down. */
export async function drawNetwork(container, facts, onChoose) {
  const cytoscape = await loadCytoscape();
  const network = cytoscape({
    container,
    elements: elementsOf(facts),
    style: styleFor(container),
    layout: { name: "cose", animate: false, idealEdgeLength: 80, nodeDimensionsIncludeLabels: true, padding: PADDING_PX },
    maxZoom: 1.3,
    minZoom: 0.2,
    autounselectify: true,
  });
  network.on("tap", "node", (event) => onChoose(event.target.data("name")));
  let fittedWidth = network.width();
  network.on("resize", () => {
    if (network.width() !== fittedWidth) network.fit(undefined, PADDING_PX);
    fittedWidth = network.width();
  });
  // Cytoscape remembers where it is on the page, and misses clicks once a form has opened above it.
  container.addEventListener("pointerenter", () => network.resize());
  network.on("mouseover mouseout", "node", (event) => container.classList.toggle("over-entity", event.type === "mouseover"));

  const repaint = () => network.style(styleFor(container));
  const systemTheme = matchMedia("(prefers-color-scheme: dark)");
  const chosenTheme = new MutationObserver(repaint);
  systemTheme.addEventListener("change", repaint);
  chosenTheme.observe(document.documentElement, { attributes: true });
  return () => {
    systemTheme.removeEventListener("change", repaint);
    chosenTheme.disconnect();
    network.destroy();
  };
}
