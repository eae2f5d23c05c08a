// The top of the page. It asks how the models are doing, and passes that on to the tabs.

import { mountBoothMode } from "./booth_mode.js";
import { control, make, part, say } from "./dom.js";
import { announce, listen, remembered } from "./store.js";

const STATES = { waiting: "Waiting", loading: "Loading", restarting: "Restarting", down: "Down", failed: "Failed" };
const MISSES_BEFORE_OFFLINE = 2;

export function mount(root, channel) {
  const [pill, models] = [control(root, "models"), part(root, "models")];
  let misses = 0;
  let timer;
  let lastState;

  function open(expanded) {
    models.hidden = !expanded;
    pill.setAttribute("aria-expanded", expanded);
  }

  function summarise(state, text) {
    if (state !== lastState) open(state === "loading" || state === "trouble");
    pill.dataset.state = lastState = state;
    if (part(root, "summary").textContent !== text) part(root, "summary").textContent = text;
  }

  function show({ engines, voices, modes }) {
    const ready = engines.filter((engine) => engine.state === "ready").length;
    const broken = engines.some((engine) => ["down", "failed"].includes(engine.state));
    if (ready === engines.length) summarise("ready", "Ready");
    else summarise(broken ? "trouble" : "loading", `${ready} of ${engines.length} ready`);
    part(root, "engines").replaceChildren(...engines.map(row));
    announce("voices", voices);
    announce("modes", modes);
  }

  async function poll() {
    clearTimeout(timer);
    try {
      show(await channel.call("status"));
      misses = 0;
    } catch {
      if (++misses >= MISSES_BEFORE_OFFLINE) summarise("offline", "Reconnecting"), announce("offline");
    }
    clearTimeout(timer);
    timer = setTimeout(poll, lastState === "ready" && !misses ? 4000 : 1000);
  }

  pill.addEventListener("click", () => open(models.hidden));
  control(root, "theme").addEventListener("click", () =>
    remembered.set("theme", document.body.classList.toggle("dark") ? "dark" : "light"),
  );
  if (remembered.get("theme")) document.body.classList.toggle("dark", remembered.get("theme") === "dark");
  async function erase(onError) {
    try {
      await channel.call("erase");
      // A new token, so that nothing ties the next visitor at this browser to the last.
      for (const key of ["visitor", "voice", "language"]) remembered.set(key, "");
      announce("erased");
      poll();
    } catch (error) {
      onError(error.message);
    }
  }

  async function showJoinCode() {
    const asked = channel.call("join", { address: location.origin + location.pathname });
    const { address, code, problem } = await asked.catch((error) => ({ problem: error.message }));
    Object.assign(part(root, "code"), { hidden: !code }, code && { src: code });
    say(part(root, "address"), address);
    say(part(root, "problem"), problem);
    root.querySelector("dialog").showModal();
  }

  control(root, "join").addEventListener("click", showJoinCode);
  mountBoothMode(root);
  listen("erase", erase);
  listen("refresh", poll);
  poll();
}

function row({ job, model, note, state, detail, progress }) {
  const working = ["waiting", "loading", "restarting"].includes(state);
  const text = state === "ready" ? note || "Ready" : working && detail ? detail : `${STATES[state]}. ${detail}`;
  return make(
    "li",
    { "data-state": state },
    make("small", {}, job),
    make("b", { title: model }, model.split("/").pop()),
    working && make("progress", { value: progress, "aria-label": model }),
    make("span", {}, text.replace(` ${model}`, "")),
  );
}
