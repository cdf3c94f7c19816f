// Thrust and roll from the keyboard or a gamepad, each from -1 to 1.

const DEAD_ZONE = 0.08;
const held = new Set();
const isDown = (...codes) => Number(codes.some((code) => held.has(code)));

function gamepads() {
  try {
    return [...navigator.getGamepads()].filter(Boolean);
  } catch {
    return []; // A browser offers none over plain HTTP, and may refuse in a platform's frame.
  }
}

function stick(value = 0) {
  return (Math.sign(value) * Math.max(Math.abs(value) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);
}

export function input(withKeys = true) {
  let thrust = withKeys * (isDown("ArrowUp", "KeyW") - isDown("ArrowDown", "KeyS"));
  let roll = withKeys * (isDown("ArrowRight", "KeyD") - isDown("ArrowLeft", "KeyA"));
  for (const { axes, mapping } of gamepads()) {
    // Any other device is taken as one stick: forward for thrust, and sideways for roll.
    thrust -= stick(axes[1]);
    roll += stick(axes[mapping === "standard" ? 2 : 0]);
  }
  return [thrust, roll].map((value) => Math.round(100 * Math.min(Math.max(value, -1), 1)) / 100);
}

export const isFirePressed = () => gamepads().some(({ buttons }) => buttons[0]?.pressed);

addEventListener("keydown", (event) => {
  held.add(event.code);
  if (event.code.startsWith("Arrow") && !event.target.matches("input, textarea")) event.preventDefault();
});
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => held.clear());
