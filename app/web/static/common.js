"use strict";

const byId = (id) => document.getElementById(id);

function showProblem(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

/** The server's JSON reply; or null, with the reason shown on the page. A body makes it a POST. */
async function ask(path, body) {
  try {
    const reply = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    showProblem(reply.ok ? "" : await reply.text());
    return reply.ok ? await reply.json() : null;
  } catch {
    showProblem("The server does not answer. Start it again; this page will then carry on.");
    return null;
  }
}

const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/** Fill a canvas with the grey level that `greyAt(row, column)` gives each of its pixels. */
function paint(canvas, rows, columns, greyAt) {
  const image = new ImageData(columns, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      image.data[at] = image.data[at + 1] = image.data[at + 2] = greyAt(row, column);
      image.data[at + 3] = 255;
    }
  }
  Object.assign(canvas, { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** A new element. Strings among the children are inserted as text, never as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
