const byId = (id) => document.getElementById(id);
const audio = document.querySelector("audio"), view = byId("view"), tracks = byId("tracks");
const duration = Number(tracks.dataset.duration);
const MAX_WIDTH = 1e6, LABEL_MARGIN = 6;
let stopAt = Infinity;

// A blob, unlike a data address, can be long and seeks at once.
const text = atob(byId("sound").content.textContent), bytes = new Uint8Array(text.length);
for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));

function drawRuler() {
  const scale = tracks.clientWidth / duration, ticks = [];
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 600, 1800].find((s) => s * scale >= 70) ?? 7200;
  const last = Math.min(duration - 45 / scale, (view.scrollLeft + view.clientWidth) / scale); // room for its text
  for (let i = Math.floor(view.scrollLeft / scale / step); i * step < last; i++) {
    const tick = document.createElement("span"), time = i * step;
    const seconds = (time % 60).toFixed(step < 1 ? 1 : 0).padStart(step < 1 ? 4 : 2, "0");
    tick.textContent = `${Math.floor(time / 60)}:${seconds}`;
    tick.style.left = `${time * scale}px`;
    ticks.push(tick);
  }
  byId("ruler").replaceChildren(...ticks);
}

// A label stands whole, with its confidence if there is room, or not at all.
const pen = document.createElement("canvas").getContext("2d"), labelled = [...tracks.querySelectorAll("[data-label]")];
if (labelled.length) pen.font = getComputedStyle(labelled[0]).font;
function drawLabels() {
  const scale = tracks.clientWidth / duration;
  for (const block of labelled) {
    const { label, sure, start, end } = block.dataset, room = (end - start) * scale - LABEL_MARGIN;
    block.textContent = [`${label} ${sure}`.trim(), label].find((text) => pen.measureText(text).width <= room) ?? "";
  }
}

function resize(width) {
  const middle = (view.scrollLeft + view.clientWidth / 2) / tracks.clientWidth;
  tracks.style.width = width <= view.clientWidth ? "100%" : `${Math.min(width, MAX_WIDTH)}px`;
  view.scrollLeft = middle * tracks.clientWidth - view.clientWidth / 2;
  drawRuler();
  drawLabels();
}

function follow() {
  if (audio.currentTime >= stopAt) audio.pause();
  const x = (audio.currentTime / duration) * tracks.clientWidth;
  byId("cursor").style.left = `${(100 * audio.currentTime) / duration}%`;
  if (x < view.scrollLeft || x > view.scrollLeft + view.clientWidth) view.scrollLeft = x - 40;
}

document.addEventListener("click", (event) => {
  const span = event.target.closest("[data-start]");
  if (!span && !tracks.contains(event.target)) return;
  const clicked = ((event.clientX - tracks.getBoundingClientRect().left) / tracks.clientWidth) * duration;
  audio.currentTime = span ? Number(span.dataset.start) : clicked;
  stopAt = span ? Number(span.dataset.end) : Infinity;
  audio.play().catch(() => {}); // a second click may interrupt the first
});
audio.addEventListener("play", function animate() {
  follow();
  if (!audio.paused) requestAnimationFrame(animate);
});
audio.addEventListener("timeupdate", follow); // a hidden tab gets no animation frames
audio.addEventListener("pause", () => { if (audio.paused) stopAt = Infinity; });
view.addEventListener("scroll", drawRuler);
window.addEventListener("resize", () => { drawRuler(); drawLabels(); });
byId("zoom-in").addEventListener("click", () => resize(tracks.clientWidth * 2));
byId("zoom-out").addEventListener("click", () => resize(tracks.clientWidth / 2));
resize(0);
