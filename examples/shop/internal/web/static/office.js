// For the merchant's pages, after shop.js. They too work without it.
"use strict";

// A live part reads itself from a new copy of its page: whenever its socket has news, or
// every so often for as long as the copy has data-every.
const live = document.querySelector("[data-live]");
if (live) {
  let latest = 0;
  const reread = async () => {
    const turn = ++latest;
    const answer = await fetch(live.dataset.live).catch(() => null);
    if (answer?.redirected) return location.reload(); // the session has ended
    const page = answer?.ok ? await answer.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(page, "text/html").querySelector("[data-live]");
    if (turn !== latest) return;
    live.classList.toggle("stale", !fresh);
    if (!fresh) return;
    live.dataset.every = fresh.dataset.every ?? "";
    if (fresh.innerHTML !== live.innerHTML) live.replaceChildren(...fresh.childNodes);
  };
  const poll = () => live.dataset.every && setTimeout(async () => {
    if (!document.hidden) await reread();
    poll();
  }, live.dataset.every);
  poll();
  if (live.dataset.news) listen(live.dataset.news, reread, reread);
}

// A browser may not show the answer to an upload that the server cuts short.
for (const input of document.querySelectorAll("input[type=file]")) {
  input.addEventListener("change", () => {
    input.setCustomValidity(input.files[0]?.size > 10 * 2 ** 20 ? "That file is over 10 MiB." : "");
    input.reportValidity();
  });
}
