// Counts a campaign's audience as its filters change. One count runs at a time, since a large base takes a moment.

const form = document.getElementById("audience");
const shown = document.getElementById("audience-count");
let isCounting = false;
let isOutdated = false;
let timer;

async function count() {
  isOutdated = isCounting;
  if (isCounting) return;
  isCounting = true;
  const body = new URLSearchParams(new FormData(form));
  body.set("count", "");
  const post = { method: "POST", body, headers: { "X-Requested-With": "fetch" } };
  const html = await fetch(location.href, post).then((response) => response.text()).catch(() => "");
  isCounting = false;
  if (isOutdated) return count();
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(shown.id);
  if (fresh) shown.replaceChildren(...fresh.childNodes);
  shown.ariaBusy = String(!fresh);
  form.elements.count.hidden = Boolean(fresh);
}

form.elements.count.hidden = true;
form.addEventListener("input", ({ target }) => {
  if (target.name === "name") return;
  shown.ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(count, 300);
});
