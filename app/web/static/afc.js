"use strict";

const RULER_PIXELS = 500;
const BLANK_MS = 250; // between trials, so that a double click cannot answer the next one
const NUMBER_PAD = "789456123";
const LETTERS = "abcdefghijklmnopqrstuvwxy";

let reader, question, shownAt;
let onChoice = null; // set only while an answer is awaited
let onContinue = null; // set only while feedback is shown

function showOnly(screen) {
  for (const id of ["start", "pause", "trial", "done"]) byId(id).hidden = id !== screen;
}

const keysFor = (count) => (count === 9 ? NUMBER_PAD : count < 9 ? "12345678" : LETTERS);

/** Sizes are in the screen's own pixels, so neither the browser's zoom nor the system's changes them. */
function sizeInScreenPixels() {
  const css = (pixels) => `${pixels / devicePixelRatio}px`;
  byId("ruler").style.width = css(RULER_PIXELS);
  for (const canvas of document.querySelectorAll("canvas")) {
    Object.assign(canvas.style, { width: css(canvas.width), height: css(canvas.height) });
  }
}

function present(next) {
  const sameBlock = next && question && next.task === question.task && next.training === question.training;
  question = next;
  if (!next) return showOnly("done");
  if (sameBlock) return showTrial();
  byId("heading").textContent = `${next.training ? "Training" : "Test"}: ${next.task}`;
  byId("briefing").textContent = next.training
    ? "After each answer you will see which image was right. These answers do not count."
    : "These answers count, and there is no feedback.";
  showOnly("pause");
  byId("begin").focus();
}

function showTrial() {
  const { shape: [count, rows, columns], scale } = question;
  const grey = bytesOf(question.grey);
  const buttons = Array.from({ length: count }, (_, position) => {
    const canvas = element("canvas");
    const greyAt = (row, column) => grey[(position * rows + Math.floor(row / scale)) * columns + Math.floor(column / scale)];
    paint(canvas, rows * scale, columns * scale, greyAt);
    const onclick = (event) => {
      if (!onChoice) return;
      event.stopPropagation();
      onChoice(position);
    };
    return element("button", { onclick }, canvas, keysFor(count)[position]);
  });
  const grid = byId("choices");
  grid.replaceChildren(...buttons);
  Object.assign(grid.style, { visibility: "hidden", gridTemplateColumns: `repeat(${Math.ceil(Math.sqrt(count))}, auto)` });
  byId("place").textContent = `${question.training ? "Training" : "Test"}: ${question.task} · ${question.number + 1} of ${question.total}`;
  setVerdict("\u00a0", "");
  sizeInScreenPixels();
  showOnly("trial");
  setTimeout(() => requestAnimationFrame(() => {
    grid.style.visibility = "visible";
    shownAt = performance.now();
    onChoice = answer;
  }), BLANK_MS);
}

function setVerdict(textContent, className) {
  Object.assign(byId("verdict"), { textContent, className });
}

async function answer(choice) {
  onChoice = null;
  const response_s = (performance.now() - shownAt) / 1000;
  const reply = await ask("/answer", { reader, number: question.number, choice, response_s });
  if (!reply) {
    onChoice = answer;
  } else if (reply.feedback === null) {
    present(reply.question);
  } else {
    const buttons = byId("choices").children;
    buttons[choice].className = "bad";
    buttons[reply.feedback].className = "good";
    const right = choice === reply.feedback;
    setVerdict(`${right ? "Right." : "Wrong: the signal is in the solid frame."} Click or press Space to go on.`, right ? "good" : "bad");
    onContinue = () => {
      onContinue = null;
      present(reply.question);
    };
  }
}

byId("start").onsubmit = async (event) => {
  event.preventDefault();
  reader = {
    name: byId("name").value,
    screen_pixel_mm: byId("length").valueAsNumber / RULER_PIXELS,
    distance_mm: byId("distance").valueAsNumber * 10,
  };
  const reply = await ask("/question", reader);
  if (!reply) return;
  localStorage.length_mm = byId("length").value;
  present(reply.question);
};

byId("begin").onclick = showTrial;
byId("trial").onclick = (event) => event.detail < 2 && onContinue?.();

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (onContinue && [" ", "Enter"].includes(event.key)) {
    event.preventDefault();
    onContinue();
  } else if (onChoice) {
    const count = question.shape[0];
    const position = [...keysFor(count)].indexOf(event.key.toLowerCase());
    if (position >= 0 && position < count) onChoice(position);
  }
});

addEventListener("resize", sizeInScreenPixels);
byId("length").value = localStorage.length_mm ?? "";
sizeInScreenPixels();
