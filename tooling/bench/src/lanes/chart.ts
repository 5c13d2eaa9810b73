import { ROUTES } from "../rig.ts";
import type { LaneResult, Role } from "./measure.ts";
import { ROUTE_TITLES, seconds } from "./tables.ts";

const LEFT = 250;
const TOP = 64;
const PANEL = 340;
/** The width of the longest bar. It leaves room in the panel for the bar's label. */
const LONGEST_BAR = 275;
const ROW = 17;
const GAP = 12;
const COLOURS: Partial<Record<Role, string>> = { ours: "#0969da", floor: "#d0d7de" };
const PEER_COLOUR = "#d4852b";

/** The agent task as bars in SVG, with a panel for each route. Both have one scale. */
export function drawChart(results: LaneResult[]): string {
  const longest = Math.max(...results.flatMap(({ sides }) => sides.map(({ task }) => task.total)));
  const shapes = [
    text(12, 24, "The time of an agent's 200 calls. Shorter is better.", 'font-size="15" font-weight="bold"'),
    ...ROUTES.map((route, panel) => text(LEFT + panel * PANEL, TOP - 12, ROUTE_TITLES[route], 'font-weight="bold"')),
  ];
  const width = LEFT + ROUTES.length * PANEL;
  let top = TOP;
  for (const lane of new Set(results.map((result) => result.lane))) {
    const runs = results.filter((result) => result.lane === lane);
    const names = runs[0]?.sides.map(({ name }) => name) ?? [];
    const baseline = (row: number): number => top + row * ROW + 11;
    shapes.push(
      `<path d="M12 ${top - GAP / 2 - 2}H${width - 12}" stroke="#eaeef2"/>`,
      text(12, baseline(0), lane, 'font-weight="bold"'),
      ...names.map((name, row) => text(LEFT - 8, baseline(row), name, 'text-anchor="end"')),
    );
    for (const { route, sides } of runs) {
      const left = LEFT + ROUTES.indexOf(route) * PANEL;
      for (const [row, { role, task }] of sides.entries()) {
        const length = Math.max(1, Math.round((task.total / longest) * LONGEST_BAR));
        shapes.push(
          `<rect x="${left}" y="${top + row * ROW}" width="${length}" height="${ROW - 4}" fill="${COLOURS[role] ?? PEER_COLOUR}"/>`,
          text(left + length + 5, baseline(row), seconds(task)),
        );
      }
    }
    top += names.length * ROW + GAP;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${top}" viewBox="0 0 ${width} ${top}" font-family="sans-serif" font-size="12" fill="#1f2328">`,
    "<title>The agent task, by lane and client</title>",
    `<rect width="${width}" height="${top}" fill="#fff"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

function text(x: number, y: number, content: string, attributes = ""): string {
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${content.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</text>`;
}
