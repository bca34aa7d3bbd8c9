// Forms and links work without this. It keeps a page live, and expands tokens.
// Users' text only ever goes into the page as textContent.
"use strict";

const POLL_MS = 2000;
const page = document.body.dataset;

async function ask(path, body) {
  const headers = { accept: "application/json" };
  const post = body && { method: "POST", body: JSON.stringify({ ...body, csrf: page.csrf }) };
  const response = await fetch(path, { headers, ...post });
  if (response.status === 401) location.reload(); // signed out: take the content off the screen
  const data = await response.json();
  if (!response.ok) throw new Error(data.error.message);
  return data;
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function notice(text, href, onClose) {
  const box = element("div", { className: "notice" });
  const close = element("button", { textContent: "×", ariaLabel: "Dismiss" });
  box.append(element(href ? "a" : "span", { textContent: text, href }), close);
  box.onclick = () => { onClose?.(); box.remove(); };
  document.getElementById("notices").append(box);
}

function localTimes() {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  for (const time of document.querySelectorAll("time:not([title])")) {
    const date = new Date(time.dateTime);
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.title = time.dateTime;
    time.textContent = date.toLocaleString(undefined, { ...style, year });
  }
}

function countDown() {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  for (const span of document.querySelectorAll("[data-left]")) {
    span.ends ??= Date.now() / 1000 + Number(span.dataset.left);
    const seconds = Math.max(0, span.ends - Date.now() / 1000);
    const [unit, length] = units.find(([, size]) => seconds >= size * 2) ?? units.at(-1);
    const count = Math.floor(seconds / length);
    span.textContent = `${count} ${unit}${count === 1 ? "" : "s"}`;
  }
}

async function refreshInbox() {
  const inbox = document.getElementById("live");
  if (!inbox) return;
  const html = await (await fetch(location.pathname)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
  if (!fresh) throw new Error("The inbox did not load.");
  const focused = document.activeElement.id;
  inbox.replaceWith(fresh);
  document.getElementById(focused)?.focus();
  localTimes();
}

const announced = new Set();

function announceJobs({ user, tenant, finished_jobs }) {
  const store = `exitgate seen ${tenant} ${user}`;
  const seen = () => JSON.parse(localStorage.getItem(store) ?? "[]");
  for (const { id, job } of finished_jobs) {
    if (announced.has(job.finished) || seen().includes(job.finished)) continue;
    announced.add(job.finished);
    const href = `/console/runs/${encodeURIComponent(id)}`;
    const remember = () => localStorage.setItem(store, JSON.stringify([job.finished, ...seen().slice(0, 50)]));
    if (location.pathname === href) remember();
    else notice(`${job.name} ${job.failed ? "failed" : "has finished"}`, href, remember);
  }
}

async function poll() {
  try {
    const me = await ask("/console/me");
    const badge = document.getElementById("waiting");
    if (badge) Object.assign(badge, { textContent: me.waiting, hidden: !me.waiting });
    document.title = (me.waiting ? `(${me.waiting}) ` : "") + document.title.replace(/^\(\d+\) /, "");
    if (me.stamp !== page.stamp) await refreshInbox();
    page.stamp = me.stamp;
    announceJobs(me);
  } catch {
    // The server is restarting; ask again.
  }
  countDown();
  setTimeout(poll, document.hidden ? POLL_MS * 5 : POLL_MS);
}

document.addEventListener("click", async ({ target }) => {
  const token = target.dataset?.token;
  if (!token) return;
  const open = target.ariaPressed === "true";
  try {
    const path = target.closest("[data-expand]").dataset.expand;
    target.textContent = open ? token : (await ask(path, { token })).value;
    target.ariaPressed = String(!open);
  } catch (error) {
    notice(error.message);
  }
});

// A page that comes back from the browser's memory could show originals after signing out.
addEventListener("pageshow", (event) => event.persisted && location.reload());

localTimes();
poll();
