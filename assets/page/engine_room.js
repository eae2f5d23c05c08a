// The Engine room tab: a lane for each engine, with its recent batches.

import { control, isShown, make, part, say } from "./dom.js";

const WINDOW_SECONDS = 30;
const SLOTS = 120;
const JOBS = { listen: "Listens", respond: "Answers", speak: "Speaks" };

export function mount(root, channel) {
  const sampled = new Map(); // vLLM tells only what it is running now, so its past is kept here

  function lane(engine, now) {
    const { name, role, model, state, detail, load, restarts, server } = engine;
    let { batches } = engine;
    if (server) {
      const sample = { started: now - 1, seconds: 1, lengths: Array(server.running).fill(1) };
      sampled.set(name, (batches = [...(sampled.get(name) ?? []).slice(-WINDOW_SECONDS), sample]));
    }
    const facts = [state === "ready" ? `${load} in flight` : `${state}: ${detail}`];
    if (server) facts.push(`${server.waiting} queued`);
    if (server?.cache != null) facts.push(`cache ${Math.round(100 * server.cache)}% full`);
    if (restarts) facts.push(`${restarts} restart${restarts > 1 ? "s" : ""}`);
    const label = make(
      "div",
      { class: "lane-label" },
      make("small", {}, `${JOBS[role]} · ${name}`),
      make("b", { title: model }, model.split("/").pop()),
      make("span", {}, make("i"), facts.join(" · ")),
    );
    const chart = role === "respond" || server ? steps(batches, now) : clips(batches, now);
    return make("div", { class: "lane", "data-state": state, "data-engine": name }, label, chart);
  }

  async function refresh() {
    const readings = isShown(root) && !document.hidden && (await channel.call("readings").catch(() => null));
    setTimeout(refresh, readings ? 700 : 300);
    if (!readings) return;
    for (const name of ["running", "waiting"]) part(root, name).textContent = readings[name];
    part(root, "lanes").replaceChildren(...readings.engines.map((engine) => lane(engine, readings.now)));
    const row = ({ voice, task, engines }) =>
      make("tr", {}, ...[voice, task, engines.join(", ") || "Nothing loaded"].map((text) => make("td", {}, text)));
    part(root, "tasks").replaceChildren(...readings.tasks.map(row));
  }

  control(root, "crowd")?.addEventListener("click", async ({ currentTarget: button }) => {
    const report = ({ waits }) => {
      const [first, last] = [Math.min(...waits), Math.max(...waits)].map((seconds) => seconds.toFixed(1));
      part(root, "verdict").textContent = `${waits.length} answers began after ${first} to ${last} s.`;
    };
    button.disabled = true;
    part(root, "verdict").textContent = "";
    say(part(root, "alert"));
    await channel.stream("simulate", {}, report).catch((error) => say(part(root, "alert"), error.message));
    button.disabled = false;
  });
  refresh();
}

/** The newest batches as boxes, with a bar of its own length for each clip or clause in them. */
function clips(batches, now) {
  if (!batches.length) return make("p", { class: "chart hint" }, "Nothing to do yet.");
  const inSeconds = batches[0].unit === "seconds";
  const box = ({ started, lengths }) => {
    const bar = (length) =>
      make(
        "span",
        { class: "bar", style: `--length: ${inSeconds ? Math.min(length, 30) : length / 15}` },
        inSeconds ? `${length.toFixed(1)} s` : `${length}`,
      );
    const age = now - started;
    const ago = age < 90 ? `${Math.round(age)} s` : `${Math.round(age / 60)} min`;
    return make("div", { class: "batch" }, ...lengths.map(bar), make("small", {}, `−${ago}`));
  };
  const legend = inSeconds ? "Each box is a batch, and each bar a clip" : "Each bar is a clause, in characters";
  const boxes = make("div", { class: "batches" }, ...batches.slice(-16).reverse().map(box));
  return make("div", { class: "chart" }, boxes, make("small", {}, `${legend}. The newest is on the right.`));
}

/** The last half minute, with a block for each conversation that shared a step of the model. */
function steps(batches, now) {
  const heights = Array(SLOTS).fill(0);
  const slotOf = (time) => Math.floor(((time - now + WINDOW_SECONDS) / WINDOW_SECONDS) * SLOTS);
  for (const { started, seconds, lengths } of batches) {
    const last = Math.min(SLOTS - 1, slotOf(started + seconds));
    for (let slot = Math.max(0, slotOf(started)); slot <= last; slot++) {
      heights[slot] = Math.max(heights[slot], lengths.length);
    }
  }
  const most = Math.max(...heights);
  const columns = heights.map((height) => make("i", { style: `--height: ${height}` }));
  const legend = most ? `up to ${most} at once` : "none";
  return make(
    "div",
    { class: "chart" },
    make("div", { class: "steps", style: `--most: ${Math.max(8, most)}`, "data-most": most }, ...columns),
    make("small", {}, `Requests that shared a step in the last ${WINDOW_SECONDS} s: ${legend}.`),
  );
}
