/** A guest's own standing answers. The owner has everyone's on the People page. */

import { html, Page } from "../lib/ui.js";
import { StandingApprovals } from "./standing.js";
import { t } from "./words.js";

export default ({ me }) => html`<${Page} title=${t("page")}><${StandingApprovals} me=${me} /><//>`;
