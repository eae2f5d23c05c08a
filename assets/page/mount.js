// Gradio runs this for each panel, with element, trigger, props, server and watch in scope.
const root = element.querySelector("[data-module]");
const load = (name) => import(new URL(`page/${name}.js`, document.baseURI));
Promise.all([load("channel"), load(root.dataset.module)]).then(([{ Channel }, { mount }]) => {
  const channel = new Channel(server, (data) => trigger("submit", data));
  watch("value", () => channel.receive(props.value));
  mount(root, channel);
  root.dataset.mounted = "";
});
