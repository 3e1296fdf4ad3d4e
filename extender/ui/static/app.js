// The server draws the page for an address. This asks for it again, and changes what differs.
// It makes no markup, and the page's policy would not let it.
"use strict";

const POLL_MS = 1000;
const PANELS = ["job", "node", "plan"]; // one at a time
const root = document.documentElement;
const find = (selector) => document.querySelector(selector);
let shown = root.dataset.tag; // by this, the server leaves out what is unchanged
let request = null;
let timer = 0;
let opener = null; // gets the focus back when the panel closes

// What the user has changed stays, such as a field or an open table, as does what has data-keep.
function morph(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeName !== next.nodeName || old.id !== next.id) return old.replaceWith(next);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = next.nodeValue);
  if (next.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const olds = [...old.childNodes];
  const nexts = [...next.childNodes];
  nexts.forEach((child, i) => (i < olds.length ? morph(olds[i], child) : old.append(child)));
  olds.slice(nexts.length).forEach((child) => child.remove());
}

function refresh(then) {
  clearTimeout(timer);
  request?.abort();
  const asked = (request = new XMLHttpRequest()); // unlike fetch, it gives an inert document
  asked.open("GET", location.href);
  asked.responseType = "document";
  asked.timeout = 20000;
  if (shown) asked.setRequestHeader("If-None-Match", shown);
  asked.onload = asked.onerror = asked.ontimeout = () => {
    root.classList.toggle("offline", asked.status !== 200 && asked.status !== 304);
    timer = setTimeout(() => document.hidden || refresh(), POLL_MS);
    if (asked.status === 200) {
      shown = asked.getResponseHeader("ETag");
      document.title = asked.response.title;
      morph(document.body, asked.response.body);
    }
    then?.();
  };
  asked.send();
}

// A link names only what it changes.
function go(search, { replace = false } = {}) {
  const changes = new URLSearchParams(search);
  const url = new URL(location.href);
  const opens = [...PANELS, "team", "q"].some((name) => changes.has(name));
  if (opens) PANELS.forEach((name) => url.searchParams.delete(name));
  for (const [name, value] of changes) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history[replace ? "replaceState" : "pushState"](null, "", url);
  show(opens);
}

function show(opens) {
  const from = document.activeElement;
  const typing = from.id === "search";
  if (!typing) find("#search").value = new URLSearchParams(location.search).get("q") ?? "";
  if (opens && !from.closest("#detail")) opener = from;
  refresh(() => {
    if (!opens) return;
    if (!from.closest("#map")) reveal();
    if (!typing) (find("#manifest") ?? find("#detail") ?? opener)?.focus();
  });
}

// Scrolls the map, and not the page, to the first node that stands out.
function reveal() {
  const [map, tile] = [find("#map"), find("#map .tile.on")];
  if (!tile) return;
  const below = tile.getBoundingClientRect().top - map.getBoundingClientRect().top;
  if (below < 0 || below > map.clientHeight - 30) map.scrollTop += below - 60;
}

// Left and right go in order; up and down to the nearest node in that direction.
function move(key) {
  const nodes = [...document.querySelectorAll("#map [data-node]")];
  const at = nodes.indexOf(document.activeElement);
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  let next = at < 0 ? nodes[0] : nodes[at + step];
  if (at >= 0 && (key === "ArrowUp" || key === "ArrowDown")) {
    const from = nodes[at].getBoundingClientRect();
    let least = Infinity;
    for (const node of nodes.slice(Math.max(0, at - 600), at + 600)) {
      const to = node.getBoundingClientRect();
      const ahead = (to.top - from.top) * step;
      const distance = ahead + 3 * Math.abs(to.left - from.left);
      if (ahead > 2 && distance < least) [least, next] = [distance, node];
    }
  }
  next?.focus();
}

async function plan() {
  const [button, output] = [find("#trial button"), find("#trial output")];
  if (button.disabled) return;
  [button.disabled, output.value] = [true, "Planning…"];
  try {
    const reply = await fetch("plan", { method: "POST", body: find("#manifest").value });
    if (reply.ok) go(await reply.json());
    output.value = reply.ok ? "" : await reply.text();
  } catch {
    output.value = "gangsat ui does not answer.";
  }
  button.disabled = false;
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='?'], #theme, [data-copy]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target.id === "theme") {
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    const now = root.dataset.theme ?? (dark ? "dark" : "light");
    localStorage.theme = root.dataset.theme = now === "dark" ? "light" : "dark";
  } else if (target.hasAttribute("data-copy")) {
    navigator.clipboard.writeText(location.href).then(() => (target.textContent = "Copied"));
  } else {
    go(target.search);
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const shortcut = { "/": "#search", m: "#map", p: "#try" }[key];
  if (key === "Escape") {
    if (target.id === "search") target.blur();
    find("[data-close]")?.click();
  } else if (key === "Enter" && target.id === "manifest" && (event.ctrlKey || event.metaKey)) {
    find("#trial").requestSubmit();
  } else if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea")) {
    return;
  } else if (key.startsWith("Arrow") && target.closest("#map")) {
    move(key);
  } else if (shortcut) {
    find(shortcut)?.[key === "p" ? "click" : "focus"]();
  } else {
    return;
  }
  event.preventDefault();
});

let typed = 0;
document.addEventListener("input", ({ target }) => {
  if (target.id !== "search") return;
  clearTimeout(typed);
  typed = setTimeout(() => go({ q: target.value }, { replace: true }), 150);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "trial") plan();
  else find("#detail .body a")?.focus();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("popstate", () => {
  find("#trial")?.reset();
  show(false);
});
if (localStorage.theme) root.dataset.theme = localStorage.theme;
reveal();
timer = setTimeout(refresh, POLL_MS);
