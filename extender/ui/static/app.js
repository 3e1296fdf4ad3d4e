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
let afterwards = []; // due once the page for the present address is drawn
let typed = 0; // the timer of a search that has yet to be sent
let searching = false; // the last step of the history is the search that is being typed
let draft = ""; // the manifest, which outlasts its panel

// What the user has changed stays, such as a field or an open table, as does what has data-keep.
function morph(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeName !== next.nodeName || old.id !== next.id) return old.replaceWith(next);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = next.nodeValue);
  if (next.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || (name === "tabindex" && value === null) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, [...next.childNodes]);
}

// A row with a data-key stays the same element as it moves, and so keeps the focus.
function morphChildren(parent, nexts) {
  const keyOf = (node) => node.dataset?.key;
  const wanted = new Set(nexts.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children].filter((each) => keyOf(each) !== undefined)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let at = parent.firstChild;
  for (const next of nexts) {
    const key = keyOf(next);
    const old = key === undefined ? at && keyOf(at) === undefined && at : keyed.get(key);
    keyed.delete(key);
    if (old && old === at) at = at.nextSibling;
    else parent.insertBefore(old || next, at);
    if (old) morph(old, next);
  }
  while (at) {
    const extra = at;
    at = at.nextSibling;
    extra.remove();
  }
}

// Moving or replacing an element drops its focus. It goes back to it, to its like, or to its card.
function draw(body) {
  const focused = document.activeElement;
  const [card, href] = [focused.closest(".card"), focused.getAttribute("href")];
  morph(document.body, body);
  if (!card?.isConnected) return;
  if (document.activeElement === focused && focused.getAttribute("href") === href) return;
  const like = href ? card.querySelector(`[href="${CSS.escape(href)}"]`) : focused;
  if (!like?.isConnected) card.tabIndex = -1;
  (like?.isConnected ? like : card).focus({ preventScroll: true });
}

function refresh() {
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
      draw(asked.response.body);
    }
    afterwards.splice(0).forEach((action) => action());
  };
  asked.send();
}

// A link names only what it changes. All the letters of one search are one step of the history.
function go(search, { typing = false } = {}) {
  clearTimeout(typed);
  const changes = new URLSearchParams(search);
  const url = new URL(location.href);
  const opens = [...PANELS, "team", "namespace", "q"].some((name) => changes.has(name));
  if (opens) PANELS.forEach((name) => url.searchParams.delete(name));
  for (const [name, value] of changes) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  if (url.href !== location.href) {
    history[typing && searching ? "replaceState" : "pushState"](null, "", url);
    searching = typing;
  }
  show(opens, typing);
}

function show(opens, typing) {
  const from = document.activeElement;
  if (!typing) find("#search").value = new URLSearchParams(location.search).get("q") ?? "";
  if (opens && !from.closest("#detail")) opener = from;
  afterwards = [restoreDraft];
  if (opens) {
    afterwards.push(() => {
      if (!from.closest("#map")) reveal();
      const panel = find("#detail");
      if (!typing) (find("#manifest") ?? panel ?? opener)?.focus({ preventScroll: Boolean(panel) });
      if (panel) bringIntoView(panel);
    });
  }
  refresh();
}

function restoreDraft() {
  const field = find("#manifest");
  if (field) draft = field.value ||= draft;
}

function bringIntoView(panel) {
  const top = panel.getBoundingClientRect().top;
  const covered = Math.max(0, find(".top").getBoundingClientRect().bottom);
  if (top < covered || top > innerHeight / 2) scrollBy(0, top - covered - 10);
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
    const unsent = target.id === "search" && target.value;
    if (target.id === "search") target.blur();
    if (unsent) go({ q: "" });
    else find("[data-close]")?.click();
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

const search = () => go({ q: find("#search").value }, { typing: true });

document.addEventListener("input", ({ target }) => {
  if (target.id === "manifest") draft = target.value;
  if (target.id !== "search") return;
  clearTimeout(typed);
  typed = setTimeout(search, 150);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "trial") return plan();
  search(); // the results on the page may be those of fewer letters
  searching = false;
  afterwards.push(() => find("#detail .body a")?.focus());
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("popstate", () => {
  clearTimeout(typed);
  searching = false;
  find("#trial")?.reset();
  show(false, false);
});
if (localStorage.theme) root.dataset.theme = localStorage.theme;
restoreDraft();
reveal();
timer = setTimeout(refresh, POLL_MS);
