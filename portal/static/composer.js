// Conveniences of an open thread: the box that staff write in, and marking what they have before them as read.

const desk = document.querySelector(".desk");
const lines = document.getElementById("lines");
const composer = () => document.getElementById("composer");

function holdsSomething() {
  const isTyped = (field) => (field.matches("textarea") ? field.value : field.value !== field.defaultValue);
  return [...composer().querySelectorAll("textarea, input:not([type=hidden])")].some(isTyped);
}

// While something is being typed, what arrives does not count as seen: the server then shows a colleague's answer first.
function follow(page) {
  if (holdsSomething()) return;
  const fresh = page.getElementById("composer");
  if (fresh.dataset.mode !== composer().dataset.mode) composer().replaceWith(fresh);
  for (const seen of composer().querySelectorAll("[name=seen]")) seen.value = lines.dataset.seen;
}

function markRead() {
  const { readUrl, seen } = lines.dataset;
  if (!readUrl || document.hidden || !lines.offsetParent) return;
  lines.dataset.readUrl = "";
  const headers = { "X-Requested-With": "fetch", "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content };
  fetch(readUrl, { method: "POST", headers, body: new URLSearchParams({ seen }) }).catch(() => {});
}

function showFile(input) {
  const [file] = input.files;
  const name = input.form.querySelector("[data-file-name]");
  name.dataset.fileName ||= name.textContent;
  name.textContent = file?.name ?? name.dataset.fileName;
  input.form.querySelector("[data-detach]").hidden = !file;
  input.setCustomValidity(file?.size > Number(input.dataset.mostBytes) ? input.dataset.tooLarge : "");
  input.reportValidity();
}

function onClick(event) {
  for (const open of document.querySelectorAll(".pop-up[open]")) if (!open.contains(event.target)) open.open = false;
  const saved = event.target.closest("[data-insert]");
  if (saved) {
    event.preventDefault();
    const box = saved.closest("form").elements.text;
    box.setRangeText(saved.dataset.insert, box.selectionStart, box.selectionEnd, "end");
    saved.closest("details").open = false;
    box.focus();
  }
  const input = event.target.closest("[data-detach]")?.form.elements.upload;
  if (input) {
    input.value = "";
    showFile(input);
  }
}

// Another button of the thread reloads the page. What was typed waits in this tab, and only until then.
function keepDraft(form) {
  const { text, seen } = composer().querySelector("[data-composer]")?.elements ?? {};
  if (text?.value && !form.matches("[data-composer]")) {
    sessionStorage.setItem("draft", JSON.stringify([lines.dataset.conversation, text.value, seen.value]));
  }
}

function restoreDraft() {
  const [conversation, typed, seenThen] = JSON.parse(sessionStorage.getItem("draft")) ?? [];
  const { text, seen } = composer()?.querySelector("[data-composer]")?.elements ?? {};
  sessionStorage.removeItem("draft");
  if (text && conversation === lines.dataset.conversation) [text.value, seen.value] = [typed, seenThen];
}

restoreDraft();
if (lines) {
  desk.addEventListener("updated", (event) => {
    follow(event.detail);
    markRead();
  });
  document.addEventListener("visibilitychange", markRead);
  addEventListener("hashchange", markRead);
  document.addEventListener("click", onClick);
  desk.addEventListener("change", (event) => event.target.files && showFile(event.target));
  desk.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest("[data-composer]")?.requestSubmit();
  });
  desk.addEventListener("submit", ({ target: form }) => {
    keepDraft(form);
    // A form with no file is kept if the session has ended meanwhile. An upload is not.
    if (form.elements.upload) form.enctype = form.elements.upload.value ? "multipart/form-data" : "application/x-www-form-urlencoded";
  });
  markRead();
}
