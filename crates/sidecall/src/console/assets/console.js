// Comforts only: local times, live lists, and checking a tool as it is typed. Every page works without them.

const REFRESH_MS = 2000;
const CHECK_AFTER_MS = 400;

const localTime = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.dateTime;
    time.textContent = localTime.format(new Date(time.dateTime));
  }
  return root;
}

// Null while the server cannot be reached: the next try may do better.
async function fetchPage(url, options) {
  try {
    const response = await fetch(url, options);
    return localise(new DOMParser().parseFromString(await response.text(), "text/html"));
  } catch {
    return null;
  }
}

// Replaces the live part of the page, unless someone is selecting text in it or has tabbed into it.
function keepLive(region) {
  const toggle = document.getElementById("live");
  toggle?.parentElement.removeAttribute("hidden");
  const inUse = () => region.contains(document.activeElement) || !getSelection().isCollapsed;
  const paused = () => document.hidden || toggle?.checked === false || inUse();
  const refresh = async () => {
    const fresh = paused() ? null : (await fetchPage(location.href))?.getElementById("current");
    if (fresh && !paused() && fresh.innerHTML !== region.innerHTML) region.replaceChildren(...fresh.childNodes);
    if (!fresh || "live" in fresh.dataset) setTimeout(refresh, REFRESH_MS);
  };
  setTimeout(refresh, REFRESH_MS);
}

function assistEditing(area) {
  const copy = document.getElementById("copy");
  const verdict = document.getElementById("verdict");
  let timer;

  const check = async () => {
    const text = area.value;
    const body = new FormData(area.form);
    body.set("intent", "check");
    const page = await fetchPage(area.form.action, { method: "POST", body });
    if (area.value !== text || !page?.getElementById("verdict")) return;
    for (const part of [copy, verdict]) part.replaceChildren(...page.getElementById(part.id).childNodes);
  };

  area.addEventListener("input", () => {
    const lines = document.createDocumentFragment();
    for (const line of area.value.split("\n")) lines.appendChild(document.createElement("span")).textContent = line;
    copy.replaceChildren(lines);
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
  });

  verdict.addEventListener("click", ({ target }) => {
    const line = Number(target.dataset.line);
    if (!line) return;
    const start = area.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    area.focus({ preventScroll: true });
    area.setSelectionRange(start, start);
    copy.children[line - 1]?.scrollIntoView({ block: "center" });
  });
}

// A second click on a button that sends a request must not send another.
function submitOnce(form) {
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy) event.preventDefault();
    form.ariaBusy = "true";
  });
  addEventListener("pageshow", () => form.removeAttribute("aria-busy"));
}

localise(document);
document.querySelectorAll("[data-live]").forEach(keepLive);
document.querySelectorAll(".editor textarea").forEach(assistEditing);
document.querySelectorAll("form[method=post]").forEach(submitOnce);
