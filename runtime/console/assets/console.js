// Every page works without this script. It keeps them live, and answers forms in place.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const served = new WeakMap(); // what the server sent for an element, before its times were rewritten
const clock = new Intl.DateTimeFormat(undefined, {month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23"});
let version = "", away = false, toastTimer;

function remember(root) {
  for (const element of all("[data-live], [data-steady] > *", root)) served.set(element, element.innerHTML);
  return root;
}

function showTimes() {
  for (const time of all("time[datetime]:not([title])")) {
    time.title = time.textContent;
    time.textContent = clock.format(new Date(time.dateTime));
  }
  for (const time of all("time[data-until]")) {
    const left = Math.max(0, Math.round((time.dataset.until - Date.now()) / 1000));
    if (left < 3600) time.textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")} left`;
  }
}

function toast(message, seconds) {
  document.getElementById("toast").textContent = message;
  clearTimeout(toastTimer);
  if (seconds) toastTimer = setTimeout(toast, seconds * 1000, "");
}

// replace keeps what is open, scrolled and focused.
function replace(old, fresh) {
  if (served.get(old) === served.get(fresh)) return;
  if (!getSelection().isCollapsed && getSelection().containsNode(old, true)) return void (version = ""); // someone is copying
  const controls = "a, button, summary, [tabindex]";
  const identity = (control) => [control.closest("[id]").id, control.value, control.textContent].join();
  const focused = old.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = [old, ...all(".scroll", old)].map((element) => element.scrollLeft);
  const open = all("details[open]", old).map((details) => details.id);
  old.replaceWith(fresh);
  for (const details of all("details", fresh)) details.open = open.includes(details.id);
  [fresh, ...all(".scroll", fresh)].forEach((element, i) => element.scrollLeft = scrolled[i]);
  all(controls, fresh).find((control) => identity(control) === focused)?.focus({preventScroll: true});
}

// A card that someone else has ended stays in its place, so that no other slides under the pointer,
// until it has been seen and no open one comes after it.
function replaceCards(region, fresh) {
  const cards = new Map(all(":scope > article", fresh).map((card) => [card.id, card]));
  for (const old of all(":scope > article", region)) {
    if (cards.has(old.id)) replace(old, cards.get(old.id));
    else if (old.dataset.decided) old.remove();
    else if (old.inert) {
      if (Date.now() - old.dataset.ended > 8000 && !old.matches(":has(~ article:not([inert]))")) old.remove();
    } else {
      old.inert = true;
      old.dataset.ended = Date.now();
      old.querySelector(".badge").replaceWith(Object.assign(document.createElement("span"), {className: "badge idle", textContent: "Ended"}));
    }
    cards.delete(old.id);
  }
  region.append(...cards.values());
  if (region.querySelector("article")) region.querySelector(".empty")?.remove();
  else replace(region, fresh);
  served.delete(region);
  if (region.querySelector("[inert]")) version = "";
}

async function refresh() {
  const response = await fetch(location.href, {headers: {"If-None-Match": version}}).catch(() => null);
  if (response?.status === 401 || response?.status === 403) return location.reload();
  const failed = !response || response.status >= 400;
  if (failed || away) toast(failed ? "This page is out of date. Trying again…" : "");
  away = failed;
  if (!response?.ok) return;
  const page = remember(parse(await response.text()));
  version = response.headers.get("ETag");
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) ("steady" in region.dataset ? replaceCards : replace)(region, fresh);
  }
  showTimes();
}

async function submit(form, button, action) {
  // A field that the page hides is not meant.
  const fields = new FormData(form, button);
  for (const input of all(":is(.for-bearer, .for-oauth, .for-checked) input", form)) {
    if (!input.closest(".for-bearer, .for-oauth, .for-checked").checkVisibility()) fields.delete(input.name);
  }
  const response = await fetch(action, {method: "POST", body: new URLSearchParams(fields)});
  if (response.status === 401) return location.reload();
  const page = parse(await response.text()), brief = page.querySelector("[data-brief]");
  const main = document.querySelector("main");
  main.querySelector(".problem")?.remove();
  if (!response.ok) {
    const problem = page.querySelector(".problem");
    if (form.matches(".fields")) form.lastElementChild.before(problem);
    else main.querySelector("[data-live]").before(problem);
    problem.scrollIntoView({block: "nearest"});
  } else if (brief) {
    toast(brief.textContent, 6);
    form.closest("article")?.setAttribute("data-decided", "yes");
    await refresh();
    if (document.activeElement === document.body) main.focus({preventScroll: true});
  } else {
    main.replaceChildren(...page.querySelector("main").children);
    replace(document.getElementById("menu"), remember(page).getElementById("menu"));
    main.focus();
    scrollTo(0, 0);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target, button = event.submitter;
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if (!action?.startsWith("do/")) return;
  event.preventDefault();
  // The second click of a double click must not decide the card that has just moved up.
  if (document.body.ariaBusy || button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  document.body.ariaBusy = "true";
  button?.classList.add("busy");
  await submit(form, button, action).catch(() => toast("No answer came, so this may or may not have been done.", 10));
  button?.classList.remove("busy");
  setTimeout(() => document.body.ariaBusy = null, 300);
});

// A session's pages are under a path that other ports of this host must not learn, so no answer
// to a bare address names it. Storage does, as it is the origin's alone.
function resumeSession() {
  const base = document.querySelector("base")?.getAttribute("href"), kept = localStorage.getItem("session");
  const signIn = document.querySelector("[data-resume]");
  if (base) localStorage.setItem("session", base);
  else if (signIn && kept && location.pathname.startsWith(kept)) localStorage.removeItem("session");
  else if (signIn && kept) location.replace(kept + signIn.elements.next.value.slice(1));
}

try { resumeSession(); } catch {} // storage may be switched off
remember(document);
showTimes();
setInterval(showTimes, 1000);
document.querySelector("#menu [aria-current]")?.scrollIntoView({block: "nearest", inline: "center"});
while (document.querySelector("main [data-live]")) {
  await new Promise((resolve) => setTimeout(resolve, 1500));
  if (!document.hidden) await refresh().catch(() => {}); // the next round tries again
}
