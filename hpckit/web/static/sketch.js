// An animation of stored steps, on a canvas that plays like a video.

import { html } from "./dom.js";

const SIZE = 720, MARGIN = 50, COLOURS = ["#1d2127", "#d96b00", "#00838f"];

const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

// In three dimensions, as a camera in front (at +x) and a little above would see it.
const projected = ([x, y, z]) => (z === undefined ? [x, y] : [0.94 * y - 0.34 * x, 0.9 * z - 0.41 * x - 0.15 * y]);

const pathsOf = (steps) =>
  steps.tracks.map(({ axes }) => steps.times.map((_, k) => projected(axes.map((axis) => steps.channels[axis][k]))));

// Lines in pixels. `all` is the pair, so that both sides share their scales.
function trackLines(steps, all) {
  const points = all.flatMap(pathsOf).flat();
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const scale = (SIZE - 2 * MARGIN) / (Math.max(right - left, top - bottom) || 1);
  return pathsOf(steps).map((path, k) => ({
    name: steps.tracks[k].name,
    colour: COLOURS[k],
    radius: 12 - 3 * k,
    lift: [-20, 36, 62][k],
    points: path.map(([x, y]) => [SIZE / 2 + scale * (x - (left + right) / 2), SIZE / 2 - scale * (y - (bottom + top) / 2)]),
  }));
}

function traceLines(steps, all) {
  const count = steps.channels.length, across = count > 8 ? 2 : 1, down = Math.ceil(count / across);
  const [width, height] = [(SIZE - 20) / across, (SIZE - 20) / down];
  const longest = Math.max(...all.map((own) => own.times.at(-1))) || 1;
  return steps.channels.map((values, c) => {
    const [low, high] = extent(all.flatMap((own) => own.channels[c]));
    const [x, y] = [20 + width * Math.floor(c / down), 10 + height * (c % down)];
    const level = (value) => y + height - 4 - ((height - 22) * (value - low)) / (high - low || 1);
    const points = values.map((value, k) => [x + ((width - 20) * steps.times[k]) / longest, level(value)]);
    return { name: steps.names[c], colour: COLOURS[0], radius: 4, points, corner: [x, y + 15] };
  });
}

function draw(context, lines, step) {
  const stroke = (points, colour, lineWidth) => {
    Object.assign(context, { strokeStyle: colour, lineWidth, lineJoin: "round" }).beginPath();
    for (const point of points) context.lineTo(...point);
    context.stroke();
  };
  context.clearRect(0, 0, SIZE, SIZE);
  for (const { name, colour, radius, points, corner, lift } of lines) {
    stroke(points, "#c3c9d1", 2);
    stroke(points.slice(0, step + 1), colour, corner ? 2 : 4);
    const [x, y] = points[step];
    Object.assign(context, { fillStyle: colour, font: `${corner ? 17 : 26}px system-ui` }).beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
    context.fillText(name, ...(corner ?? [x - 30, y + lift]));
  }
}

export function sketch(steps, all) {
  const canvas = html("canvas", { width: SIZE, height: SIZE });
  const lines = (steps.tracks.length ? trackLines : traceLines)(steps, all);
  let time = 0, frame = null;
  const advance = (before) => {
    frame = requestAnimationFrame((now) => {
      canvas.currentTime = time + (now - (before ?? now)) / 1000;
      if (time < canvas.duration) advance(now);
      else canvas.pause();
    });
  };
  Object.defineProperties(canvas, {
    duration: { value: steps.times.at(-1) },
    paused: { get: () => frame === null },
    play: { value: async () => frame ?? advance() },
    pause: {
      value() {
        cancelAnimationFrame(frame);
        frame = null;
      },
    },
    currentTime: {
      get: () => time,
      set(value) {
        time = Math.min(Math.max(value, 0), canvas.duration);
        draw(canvas.getContext("2d"), lines, steps.times.findLastIndex((own) => own <= time));
      },
    },
  });
  canvas.currentTime = 0;
  return canvas;
}
