/** The JupyterLab extension. Each plug-in can be disabled alone, and the widget needs none. */
import { labMessagesPlugin } from "./messages";
import { highlightingPlugin } from "./highlighting";
import { launcherPlugin } from "./launcher";
import { savedResultsPlugin } from "./saved";
import { sitePlugin } from "./site";
import { statusPlugin } from "./status";
import "./style.css";
import { underlinesPlugin } from "./underlines";

export default [
  labMessagesPlugin,
  highlightingPlugin,
  launcherPlugin,
  savedResultsPlugin,
  sitePlugin,
  statusPlugin,
  underlinesPlugin,
];
