// Keeps the count of waiting customers current on every page, and the list and the thread where they are shown.
// Each poll is a short request that the server answers at once.

const EVERY_MS = 3000;
const PATIENCE_MS = 15000;
const desk = document.querySelector(".desk");
const firstCount = document.querySelector("[data-waiting]").textContent;
const title = document.title.slice(firstCount ? `(${firstCount}) `.length : 0);

// Each element's markup as it came, before the reader opened or played anything in it. Tokens differ in every answer.
const served = new WeakMap();
const markupOf = (element) => element.outerHTML.replace(/name="(csrf_token|form_stamp)" value="[^"]*"/g, "");

function remember(root) {
  for (const each of root.querySelectorAll("[data-part], [data-part=keyed] > *")) served.set(each, markupOf(each));
}

// Returns false if the element is in use, and has to be brought up to date later.
function replaceIfChanged(shown, fresh) {
  if (!shown || served.get(shown) === served.get(fresh)) return true;
  if (shown.querySelector("details[open]") || [...shown.querySelectorAll("audio")].some((each) => !each.paused)) return false;
  const controls = (element) => [...element.querySelectorAll("a, button, summary")];
  const focused = controls(shown).indexOf(document.activeElement);
  shown.replaceWith(fresh);
  controls(fresh).find((each, index) => index === focused && each.tagName === "A")?.focus({ preventScroll: true });
  return true;
}

// Children that have not changed stay where they are, so a voice note plays on.
function updateChildren(shown, fresh) {
  const wanted = [...fresh.children];
  for (const child of [...shown.children]) if (!wanted.some((each) => each.id === child.id)) child.remove();
  Object.assign(shown.dataset, fresh.dataset);
  const results = wanted.map((child, index) => {
    const twin = document.getElementById(child.id) ?? child;
    if (shown.children[index] !== twin) shown.insertBefore(twin, shown.children[index] ?? null);
    return twin === child || replaceIfChanged(twin, child);
  });
  return results.every(Boolean);
}

function update(html, version) {
  const page = new DOMParser().parseFromString(html, "text/html");
  remember(page);
  const results = [...page.querySelectorAll("[data-part]")].map((fresh) =>
    (fresh.dataset.part === "keyed" ? updateChildren : replaceIfChanged)(document.getElementById(fresh.id), fresh),
  );
  if (results.every(Boolean)) desk.dataset.version = version;
  desk.dispatchEvent(new CustomEvent("updated", { detail: page }));
}

function showCount(waiting) {
  for (const badge of document.querySelectorAll("[data-waiting]")) badge.textContent = waiting;
  document.title = (waiting && `(${waiting}) `) + title;
}

async function ask() {
  const url = new URL(desk ? location.href : document.body.dataset.countUrl, location.href);
  if (desk) url.searchParams.set("shop", document.body.dataset.shop); // Another tab may have chosen another shop.
  const headers = { "X-Requested-With": "fetch", "X-Shown-Version": desk?.dataset.version ?? "" };
  const response = await fetch(url, { headers, redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
  const answer = await response.json();
  // Another tab may have selected another organization, whose customers do not belong on this page.
  if (answer.affiliation !== document.body.dataset.affiliation) throw new Error("Another affiliation is selected");
  showCount(answer.waiting);
  if (answer.html) update(answer.html, answer.version);
}

let failures = 0;
async function poll() {
  failures = await ask().then(() => 0, () => failures + 1);
  document.querySelector("[data-stalled]")?.toggleAttribute("hidden", failures < 2);
  setTimeout(poll, EVERY_MS * Math.min(1 + (failures >> 1), 10));
}

remember(document);
setTimeout(poll, EVERY_MS);
