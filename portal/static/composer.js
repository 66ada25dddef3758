// Conveniences of an open thread: the box that staff write in, and marking what they have before them as read.

const desk = document.querySelector(".desk");
const lines = document.getElementById("lines");
const composer = () => document.getElementById("composer");
const fields = () => composer().querySelector("[data-composer]")?.elements ?? {};

function holdsSomething() {
  const isTyped = (field) => (field.matches("textarea") ? field.value : field.value !== field.defaultValue);
  return [...composer().querySelectorAll("textarea, input:not([type=hidden])")].some(isTyped);
}

// What is typed stays in this tab until it is sent, whatever page is opened meanwhile. A file cannot.
function keepDraft(draft) {
  if (draft?.text) sessionStorage.setItem(lines.dataset.conversation, JSON.stringify(draft));
  else sessionStorage.removeItem(lines.dataset.conversation);
}

function keepWhatIsTyped() {
  const { text, seen, upload } = fields();
  if (text) keepDraft({ text: text.value, seen: seen.value, hadFile: Boolean(upload.value) });
}

function restoreDraft() {
  const { text, seen } = fields();
  const draft = JSON.parse(sessionStorage.getItem(lines.dataset.conversation));
  if (!draft || !text || text.value) return;
  [text.value, seen.value] = [draft.text, draft.seen];
  composer().querySelector("[data-file-lost]").hidden = !draft.hadFile;
}

// While something is being typed, what arrives does not count as seen: the server then shows a colleague's answer first.
function seeAllUnlessTyping() {
  if (fields().seen && !holdsSomething()) fields().seen.value = lines.dataset.seen;
}

function follow(page) {
  const fresh = page.getElementById("composer");
  if (!holdsSomething() && fresh.dataset.mode !== composer().dataset.mode) {
    composer().replaceWith(fresh);
    restoreDraft();
  }
  seeAllUnlessTyping();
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
  input.form.querySelector("[data-file-lost]").hidden = true;
  input.setCustomValidity(file?.size > Number(input.dataset.mostBytes) ? input.dataset.tooLarge : "");
  input.reportValidity();
}

function onEdit() {
  seeAllUnlessTyping();
  keepWhatIsTyped();
}

function onClick(event) {
  for (const open of document.querySelectorAll(".pop-up[open]")) if (!open.contains(event.target)) open.open = false;
  const { text, upload } = fields();
  const saved = event.target.closest("[data-insert]");
  if (saved) {
    event.preventDefault();
    text.setRangeText(saved.dataset.insert, text.selectionStart, text.selectionEnd, "end");
    saved.closest("details").open = false;
    text.focus();
    onEdit();
  }
  if (event.target.closest("[data-detach]")) {
    upload.value = "";
    showFile(upload);
    onEdit();
  }
}

function onChange({ target }) {
  if (target.files) showFile(target);
  if (target.matches("select[name=template]")) target.form.requestSubmit();
}

function onSubmit({ target: form }) {
  if (!form.elements.upload) return;
  keepDraft(null);
  // A form with no file is kept if the session has ended meanwhile. An upload is not.
  form.enctype = form.elements.upload.value ? "multipart/form-data" : "application/x-www-form-urlencoded";
}

if (lines) {
  const unsent = document.querySelector("[data-unsent] p");
  if (unsent) keepDraft({ text: unsent.textContent, seen: lines.dataset.seen });
  else if (holdsSomething()) keepWhatIsTyped();
  else restoreDraft();

  desk.addEventListener("updated", (event) => {
    follow(event.detail);
    markRead();
  });
  document.addEventListener("visibilitychange", markRead);
  addEventListener("hashchange", markRead);
  document.addEventListener("click", onClick);
  desk.addEventListener("input", onEdit);
  desk.addEventListener("change", onChange);
  desk.addEventListener("submit", onSubmit);
  desk.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest("[data-composer]")?.requestSubmit();
  });
  markRead();
}
