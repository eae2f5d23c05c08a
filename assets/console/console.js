// Signs the operator in and out. The login's token stays in one browser tab, and goes with each of its requests.

{
  const TOKEN = "omnibooth.console";
  const nativeFetch = window.fetch.bind(window);
  const form = document.getElementById("login");
  let wasTouched = true;

  const signIn = async () => {
    const { value: key } = /** @type {HTMLInputElement} */ (document.getElementById("key"));
    const response = await nativeFetch("login", { method: "POST", body: JSON.stringify({ key }) }).catch(() => null);
    const { token, error } = (await response?.json().catch(() => null)) ?? {};
    if (token) {
      sessionStorage.setItem(TOKEN, token);
      location.replace("./");
    } else {
      const refusal = /** @type {HTMLElement} */ (document.getElementById("refusal"));
      refusal.textContent = error?.message ?? "The booth cannot be reached. Try again in a moment.";
    }
  };

  const showLogin = () => {
    sessionStorage.removeItem(TOKEN);
    location.replace("login");
  };

  const fetchSignedIn = async (input, init = {}) => {
    const headers = new Headers(init.headers);
    headers.set("X-Console-Login", sessionStorage.getItem(TOKEN) ?? "");
    if (wasTouched) headers.set("X-Console-Touched", "1"); // the console's own polling must not keep it open
    wasTouched = false;
    const response = await nativeFetch(input, { ...init, headers });
    if (response.status === 401) showLogin();
    return response;
  };

  const signOut = () => fetch("login", { method: "DELETE" }).finally(showLogin);

  const download = async (path, name) => {
    const response = await fetch(path);
    if (!response.ok) return alert((await response.json()).error.message);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
  };

  // Gradio draws an event's result a moment after the event has ended.
  const reveal = (id) => setTimeout(() => document.getElementById(id)?.scrollIntoView({ block: "nearest" }), 150);

  const askFirst = (id, isAsked) => {
    document.getElementById(id)?.classList.toggle("asked", isAsked);
    if (isAsked) reveal(id);
  };

  const copy = async (text) => {
    try {
      await navigator.clipboard.writeText(text);
      return "Copied.";
    } catch {
      return "The browser allows no copying here. Select the snippet, and copy it by hand.";
    }
  };

  if (form) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      signIn();
    });
  } else {
    Object.assign(window, { fetch: fetchSignedIn, signOut, download, reveal, askFirst, copy });
    for (const kind of ["pointerdown", "keydown", "wheel"]) addEventListener(kind, () => (wasTouched = true), true);
    if (!sessionStorage.getItem(TOKEN)) showLogin();
  }
}
