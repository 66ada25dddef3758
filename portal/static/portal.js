// Conveniences only: every page works without this file.

for (const element of document.querySelectorAll("[data-needs-script]")) element.hidden = false;

document.querySelector("[data-error-summary]")?.focus();

// Unsent answers must not wait in this tab for the next person at the counter.
document.querySelector("[data-signs-out]")?.addEventListener("submit", () => sessionStorage.clear());

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) {
    const source = document.getElementById(button.dataset.copy);
    source.select();
    await navigator.clipboard?.writeText(source.value); // Absent over plain HTTP, where selecting has to do.
    if (navigator.clipboard) button.textContent = button.dataset.copied;
  }
  const unfold = event.target.closest("[data-unfold]");
  if (unfold) {
    const { form } = unfold;
    unfold.remove();
    form.querySelector("div:not(.wide) > :is(input, select)").focus();
  }
  if (event.target.closest(".menu-button") && location.hash === "#menu") {
    event.preventDefault();
    location.hash = "";
  }
});

// A region marked data-live follows the server for as long as the server keeps marking it.
// When that ends, or its data-state changes, the whole page is reloaded.
async function refreshLiveRegion() {
  const region = document.querySelector("[data-live]");
  if (!region) return;
  if (!document.hidden && !region.contains(document.activeElement)) {
    const url = new URL(location.href);
    url.searchParams.set("shop", document.body.dataset.shop); // Another tab may have chosen another shop.
    const html = await fetch(url, { headers: { "X-Requested-With": "fetch" } }).then((response) => response.text()).catch(() => "");
    const page = new DOMParser().parseFromString(html, "text/html");
    // Another tab may have selected another organization, whose rows do not belong on this page.
    const fresh = page.body.dataset.affiliation === document.body.dataset.affiliation && page.getElementById(region.id);
    if (fresh && (!fresh.hasAttribute("data-live") || fresh.dataset.state !== region.dataset.state)) return location.reload();
    if (fresh && fresh.textContent !== region.textContent) region.replaceWith(fresh);
  }
  setTimeout(refreshLiveRegion, Number(region.dataset.live));
}
setTimeout(refreshLiveRegion, 500);
