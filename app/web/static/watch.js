"use strict";

const POLL_MS = 1000;
const COLOURS = ["#56b4e9", "#e69f00", "#2fb98c", "#cc79a7", "#f0e442", "#d55e00"];
const PLOT = { left: 46, right: 550, top: 8, bottom: 156 };

let picture = null;
let estimates = {};

/** Run `step` for ever while the page can be seen. It returns true if it has more to do at once. */
async function poll(step) {
  const more = !document.hidden && (await step());
  setTimeout(poll, more ? POLL_MS / 5 : POLL_MS, step);
}

function stateText(status) {
  const done = `${Math.floor(100 * status.share_done)}% done`;
  return {
    complete: `Complete. ${status.stopped_early_because ?? ""}`,
    stopped: `Stopped, ${done}: ${status.stopped_because}`,
    quiet: `Nothing written for ${status.words.last_entry_s}, ${done}. The run is waiting, or has died.`,
    running: `Running, ${done}${status.words.left_s ? `, about ${status.words.left_s} left` : ""}.`,
  }[status.state];
}

function showStatus(status) {
  document.title = byId("title").textContent = status.title;
  const className = ["running", "complete"].includes(status.state) ? "good" : "bad";
  Object.assign(byId("state"), { textContent: stateText(status), className });
  byId("simulated").hidden = !status.simulated;
  byId("progress").value = status.share_done;
  byId("series").replaceChildren(...Object.entries(status.series).map(([name, series]) => {
    const cells = [name, `${series.realizations} of ${series.planned_realizations}`, ...status.words.doses[name]];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  }));
  byId("total").textContent = status.exposures ? `${status.exposures} exposures, ${status.words.total} in all.` : "";
  byId("tube").hidden = status.heat_j === null;
  if (status.heat_j !== null) {
    byId("heat").value = status.heat_j / status.max_heat_j;
    byId("joules").textContent = `${(status.heat_j / 1000).toFixed(1)} kJ of ${(status.max_heat_j / 1000).toFixed(1)} kJ`;
  }
  byId("fault-count").textContent = `Faults: ${status.fault_count || "none"}`;
  byId("faults").replaceChildren(...status.faults.reverse().map(
    (fault) => element("li", {}, `${new Date(fault.at * 1000).toLocaleTimeString()} ${fault.reason}`)));
}

function setWindow(width, level) {
  byId("window").value = Number(width.toPrecision(4));
  byId("level").value = Number(level.toPrecision(6));
}

function showPicture() {
  if (!picture) return;
  const { shape: [rows, columns], usual_range: [dark, bright], levels, low, step } = picture;
  if (byId("automatic").checked) setWindow(bright - dark || 1, (bright + dark) / 2);
  const width = byId("window").valueAsNumber, black = byId("level").valueAsNumber - width / 2;
  paint(byId("frame"), rows, columns, (row, column) => (255 * (low + step * levels[row * columns + column] - black)) / width);
  byId("caption").textContent = picture.caption;
}

function byHand() {
  byId("automatic").checked = false;
  showPicture();
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function showEstimates() {
  const curves = Object.entries(estimates).map(([name, all], number) => (
    { name, last: all.at(-1), points: all.filter((one) => one.snr), colour: COLOURS[number % COLOURS.length] }));
  if (!curves.length) return;
  const points = curves.flatMap((curve) => curve.points), menu = byId("signal");
  if (points.length && !menu.length) menu.append(...points[0].labels.map((label) => element("option", {}, label)));
  byId("choice").hidden = !points.length;
  const signal = menu.selectedIndex;
  byId("estimates").replaceChildren(...curves.map(({ name, last, colour }) => {
    const label = element("span", {}, `${name}: `);
    label.style.color = colour;
    if (!last.snr) return element("div", {}, label, last.refusal);
    const snr = last.snr[signal], [low, high] = last.snr_ci[signal];
    const reach = ((50 * (high - low)) / snr).toPrecision(2);
    return element("div", {}, label, `${snr.toPrecision(4)} ± ${reach}% from ${last.stirs} realizations`);
  }));
  if (points.length) plot(curves, points, signal);
}

/** Each series is drawn relative to its latest estimate, since series differ far more than intervals do. */
function plot(curves, points, signal) {
  const percent = (curve, value) => 100 * (value / curve.points.at(-1).snr[signal] - 1);
  const ends = curves.flatMap((curve) => curve.points.flatMap((one) => one.snr_ci[signal].map((end) => percent(curve, end))));
  const reach = Number((1.05 * Math.max(...ends.map(Math.abs))).toPrecision(2));
  const counts = points.map((one) => one.stirs), first = Math.min(...counts), last = Math.max(...counts, first + 1);
  const x = (stirs) => PLOT.left + ((PLOT.right - PLOT.left) * Math.log(stirs / first)) / Math.log(last / first);
  const y = (value) => PLOT.top + ((PLOT.bottom - PLOT.top) * (reach - value)) / (2 * reach);
  const axes = [-reach, 0, reach].flatMap((value) => [
    shape("path", { d: `M${PLOT.left},${y(value)}H${PLOT.right}`, stroke: "#2a2f37" }),
    shape("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, value ? `${value > 0 ? "+" : ""}${value}%` : "latest"),
  ]);
  const ticks = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(first * (last / first) ** share)));
  for (const stirs of ticks) axes.push(shape("text", { x: x(stirs), y: PLOT.bottom + 16, "text-anchor": "middle" }, stirs));
  axes.push(shape("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 31, "text-anchor": "middle" }, "realizations"));
  const bands = curves.flatMap((curve) => {
    const along = (pick) => curve.points.map((one) => `${x(one.stirs)},${y(percent(curve, pick(one)))}`);
    const outline = [...along((one) => one.snr_ci[signal][0]), ...along((one) => one.snr_ci[signal][1]).reverse()];
    return [
      shape("polygon", { points: outline, fill: curve.colour, "fill-opacity": 0.15, stroke: curve.colour, "stroke-opacity": 0.4 }),
      shape("polyline", { points: along((one) => one.snr[signal]), fill: "none", stroke: curve.colour, "stroke-width": 2 }),
    ];
  });
  byId("narrowing").replaceChildren(...axes, ...bands);
}

byId("window").oninput = byId("level").oninput = byHand;
byId("automatic").onchange = showPicture;
byId("signal").onchange = showEstimates;
byId("frame").onpointermove = (event) => {
  if (!event.buttons || !picture) return;
  const width = byId("window").valueAsNumber;
  setWindow(width * Math.exp(event.movementX / 200), byId("level").valueAsNumber + (width * event.movementY) / 300);
  byHand();
};

poll(async () => {
  const status = await ask("/status");
  if (!status) return void Object.assign(byId("state"), { textContent: "Not up to date.", className: "bad" });
  showStatus(status);
  const newer = await ask(`/picture?shown=${picture?.serial}`);
  if (!newer) return;
  picture = { ...newer, levels: new Uint16Array(bytesOf(newer.pixels).buffer) };
  showPicture();
});

poll(async () => {
  const reply = await ask("/snr");
  estimates = reply?.series ?? estimates;
  showEstimates();
  return reply?.pending;
});
