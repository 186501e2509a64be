import { Button, Card, Empty, html, Notice, useEffect, useRef, useState } from "../lib/ui.js";
import { drawNetwork, entitiesOf } from "./network.js";
import { t } from "./words.js";

const FACT_LIMIT = 80; // the layout blocks the page, and more cannot be read

function Drawing({ facts, onChoose }) {
  const [container, chooser] = [useRef(), useRef()];
  const [problem, setProblem] = useState();
  chooser.current = onChoose;
  useEffect(() => {
    const drawn = drawNetwork(container.current, facts, (name) => chooser.current(name));
    const settled = drawn.catch((error) => setProblem(error.message));
    return () => settled.then((takeDown) => takeDown?.());
  }, []);
  return html`
    <${Notice} tone="bad">${problem}<//>
    <div class="network" ref=${container} role="img" aria-label=${t("graphOfFacts")} />
  `;
}

export function Graph({ facts, onChoose }) {
  const statementOf = ({ subject, relation, object, until }) => JSON.stringify([subject, relation, object, until]);
  const distinct = [...new Map(facts.map((fact) => [statementOf(fact), fact])).values()];
  const shown = distinct.slice(0, FACT_LIMIT);
  if (!shown.length) return html`<${Card} title=${t("facts")}><${Empty}>${t("noFacts")}<//><//>`;
  return html`
    <${Card} title=${t("facts")}>
      <${Drawing} key=${shown.map(statementOf).sort().join()} facts=${shown} onChoose=${onChoose} />
      <p class="muted fine">
        ${t("chooseEntity")} ${distinct.length > FACT_LIMIT && t("someFacts", { shown: FACT_LIMIT, all: distinct.length })}
      </p>
      <div class="row entities">
        ${entitiesOf(shown).map((name) => html`<${Button} small onClick=${() => onChoose(name)}>${name}<//>`)}
      </div>
    <//>
  `;
}
