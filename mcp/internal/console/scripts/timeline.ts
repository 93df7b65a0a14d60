// Keeps a run's page up to date. All markup comes from the server's templates; a draft is only ever text.
type Entries = { entries: { id: string; html: string }[]; settles: boolean };
type Status = { bar: string; approval: string; card: string; pending: number };
type Draft = { text: string; first: boolean };

// The server sends something every three seconds.
const silenceLimit = 10_000;
const retryPause = 2_000;

const element = (id: string) => document.getElementById(id) as HTMLElement;
const timeline = element("timeline");
let after = timeline.dataset.after;
let offered = timeline.dataset.offered;
let bar = "";
let source: EventSource | undefined;
let timer: number | undefined;
let ended = false;

function showEntries({ entries, settles }: Entries, id: string) {
  after = id;
  for (const entry of entries) {
    const old = document.getElementById(entry.id);
    const unfolded = old?.querySelector("details")?.open;
    if (old) old.outerHTML = entry.html;
    else timeline.insertAdjacentHTML("beforeend", entry.html);
    if (unfolded) element(entry.id).querySelector("details")?.toggleAttribute("open", true);
  }
  if (settles) element("draft").hidden = true;
}

function showStatus(status: Status) {
  // Replacing it for nothing would take the focus from a button.
  if (status.bar !== bar) element("status").innerHTML = bar = status.bar;
  element("pending").textContent = String(status.pending);
  element("pending").hidden = status.pending === 0;
  // A page offers one approval. A second would appear under the pointer, so the bar only links to it.
  if (!offered) {
    offered = status.approval;
    element("awaited").innerHTML = status.card;
  } else if (status.approval !== offered) {
    element("awaited").replaceChildren();
  }
}

function showDraft({ text, first }: Draft) {
  if (first) element("draft-text").textContent = "";
  element("draft-text").append(text);
  element("draft").hidden = false;
}

function stop() {
  source?.close();
  clearTimeout(timer);
}

function lose() {
  stop();
  element("lost").hidden = false;
  timer = setTimeout(follow, retryPause);
}

function expect() {
  clearTimeout(timer);
  timer = setTimeout(lose, silenceLimit);
}

// A reader at the end of the page stays there. One who has scrolled up, or has an approval to read, is left alone.
function on<T>(kind: string, show: (update: T, id: string) => void) {
  source?.addEventListener(kind, (event) => {
    const atEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 80;
    element("lost").hidden = true;
    expect();
    show(JSON.parse(event.data), event.lastEventId);
    if (atEnd && kind !== "alive" && !element("awaited").firstElementChild) scrollTo(0, document.documentElement.scrollHeight);
  });
}

// A browser has six connections to a server, so tabs in the background must not hold one each.
function follow() {
  stop();
  if (document.hidden || ended) return;
  source = new EventSource(`${timeline.dataset.events}?after=${after}`);
  expect();
  on("entries", showEntries);
  on("status", showStatus);
  on("draft", showDraft);
  on("alive", () => {});
  on("end", () => {
    ended = true;
    stop();
  });
  source.addEventListener("error", lose);
}

document.addEventListener("visibilitychange", follow);
follow();
