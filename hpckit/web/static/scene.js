// The quadrotor's world and its displays, laid out as in the paper's Fig. 3.

const WIDTH = 1280, INK = "#1d2127", BLUE = "#1558b0", GREEN = "#1b6e21", RED = "#c62828";

export function scene(canvas, world) {
  const scale = Math.min(WIDTH / (2 * world.half_width), WIDTH / world.ceiling);
  const height = Math.round(scale * world.ceiling), sharpness = Math.min(devicePixelRatio, 2);
  Object.assign(canvas, { width: WIDTH * sharpness, height: height * sharpness });
  const context = canvas.getContext("2d");
  context.scale(sharpness, sharpness);

  const at = (x, y) => [WIDTH / 2 + scale * x, height - scale * y];
  const box = (colour, x, y, across, down, radius = 0) => {
    context.fillStyle = colour;
    context.beginPath();
    context.roundRect(x, y, across, down, radius);
    context.fill();
  };
  const text = (words, x, y, colour = INK, textAlign = "left") =>
    Object.assign(context, { fillStyle: colour, textAlign, font: "600 23px system-ui" }).fillText(words, x, y);

  function quadrotor(x, y, roll) {
    context.save();
    context.translate(...at(x, y));
    context.rotate(roll);
    box(INK, -34, -19, 68, 5, 2);
    box(BLUE, -13, -25, 26, 16, 6);
    for (const side of [-1, 1]) {
      box(INK, 32 * side - 2, -27, 4, 10);
      box("#59616c", 32 * side - 17, -30, 34, 3, 2);
      box(INK, 11 * side - 1.5, -11, 3, 11);
    }
    context.restore();
  }

  function gauge(name, value, limit, unit, y) {
    const isSafe = value < limit;
    text(name, 34, y);
    text(`${value.toFixed(1)}${unit}`, 266, y, isSafe ? GREEN : RED, "right");
    box("#d5d9df", 34, y + 10, 232, 8, 4);
    box(isSafe ? GREEN : RED, 34, y + 10, 232 * Math.min(value / (2 * limit), 1), 8, 4);
    box(INK, 149, y + 6, 2, 16);
  }

  // From the middle: the person's input above, and what the automation adds to it below.
  function inputBars(name, given, added, y) {
    const middle = WIDTH - 122, reach = 88;
    text(name, WIDTH - 306, y + 16);
    box("#d5d9df", middle - reach, y - 4, 2 * reach, 26, 4);
    for (const [colour, value, top] of [[INK, given, y - 2], [BLUE, added, y + 10]]) {
      box(colour, middle, top, reach * Math.min(Math.max(value, -1), 1), 10);
    }
    box(INK, middle - 1, y - 8, 2, 34);
  }

  return ({ state: [x, y, roll, vx, vy], left, given, added }, shared) => {
    const sky = context.createLinearGradient(0, 0, 0, height);
    sky.addColorStop(0, "#bcd9f5");
    sky.addColorStop(1, "#eef6fc");
    box("#59616c", 0, 0, WIDTH, height);
    box(sky, at(-world.half_width, 0)[0], 0, 2 * scale * world.half_width, height);
    box("#6f8f5a", 0, at(0, world.ground)[1], WIDTH, height);
    const [padLeft, padTop] = at(-world.pad_half_width, world.pad_height), padWidth = 2 * scale * world.pad_half_width;
    box("#6b737e", padLeft, padTop, padWidth, scale * (world.pad_height - world.ground));
    box("#f2b705", padLeft, padTop, padWidth, 8);
    text("Landing pad", WIDTH / 2, padTop + 48, "#fff", "center");

    box("#fffd", 16, 16, 130, 44, 8);
    text(`${left.toFixed(1)} s`, 130, 46, INK, "right");
    box(shared ? BLUE : "#fffd", WIDTH / 2 - 115, 16, 230, 44, 8);
    text(`Automation ${shared ? "on" : "off"}`, WIDTH / 2, 46, shared ? "#fff" : INK, "center");
    box("#fffd", 16, height - 156, 268, 130, 8);
    gauge("Speed", Math.hypot(vx, vy), world.safe_speed, " m/s", height - 122);
    gauge("Tilt", (Math.abs(roll) * 180) / Math.PI, world.safe_roll, "°", height - 64);
    if (added) {
      box("#fffd", WIDTH - 324, height - 166, 308, 140, 8);
      text("You", WIDTH - 306, height - 134);
      text("+ Automation", WIDTH - 34, height - 134, BLUE, "right");
      inputBars("Thrust", given[0], added[0], height - 110);
      inputBars("Roll", given[1], added[1], height - 66);
    }
    quadrotor(x, y, roll);
  };
}
