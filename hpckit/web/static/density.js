// A feature's density over the dataset, with both trajectories' values on it.

import { html, shown, svg } from "./dom.js";

const TOP = 34, BASE = 86;

// An outlier is a thick solid line that says so, and any other value is a dashed one.
export function densityChart(name, feature, sides) {
  const [low, high] = feature.range;
  const share = (value) => Math.min(Math.max((value - low) / (high - low), 0), 1);
  const x = (value) => `${100 * share(value)}%`;
  const amount = (value) => `${shown(value)} ${feature.unit}`.trim();
  const mark = (kind, value, text, top, y) => {
    const anchor = share(value) < 0.25 ? "start" : share(value) > 0.75 ? "end" : "middle";
    const line = svg("line", { x1: x(value), x2: x(value), y1: top, y2: BASE });
    return svg("g", { class: kind }, line, svg("text", { x: x(value), y, "text-anchor": anchor }, text));
  };

  const last = feature.density.length - 1;
  const points = `0,1 ${feature.density.map((height, k) => `${k},${1 - height}`).join(" ")} ${last},1`;
  const frame = { y: TOP, height: BASE - TOP };
  const [from, to] = [-0.5, 0.5].map((sign) => feature.mean + sign * feature.sd);
  const marks = sides.map((side, k) => {
    const [value, title, isOutlier] = [side.values[name], ["Left", "Right"][k], side.outlying === name];
    if (value === undefined) return svg("text", { class: "limit", y: 12 + 15 * k }, `${title}: not measured`);
    const text = `${title}: ${amount(value)}${isOutlier ? ", stands out" : ""}`;
    return mark(isOutlier ? "outlier" : "other", value, text, 30, 11 + 15 * k);
  });
  const chart = svg(
    "svg",
    { role: "img" },
    svg("svg", { ...frame, viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none" }, svg("polygon", { class: "density", points })),
    svg("rect", { ...frame, class: "band", x: x(from), width: `${100 * (share(to) - share(from))}%` }),
    mark("mean", feature.mean, `average: ${amount(feature.mean)}`, TOP, BASE + 14),
    share(feature.mean) > 0.2 && svg("text", { class: "limit", y: BASE + 14 }, shown(low)),
    share(feature.mean) < 0.8 && svg("text", { class: "limit", x: "100%", y: BASE + 14, "text-anchor": "end" }, shown(high)),
    marks,
  );
  const meaning = html("span", { class: "quiet" }, ` ${feature.meaning}.`);
  return html("figure", { class: "card" }, html("figcaption", {}, html("strong", {}, `${feature.title}.`), meaning), chart);
}
