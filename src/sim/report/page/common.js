"use strict";

const theme = getComputedStyle(document.body);
const FAINT = theme.getPropertyValue("--faint").trim();
const ALARM = theme.getPropertyValue("--alarm").trim();
const SMALL_FONT = `12px ${theme.fontFamily}`;

const numbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });

// Calls draw(figure, data) for each figure of a class.
function drawEach(className, draw) {
  for (const figure of document.querySelectorAll(`figure.${className}`)) {
    draw(figure, JSON.parse(figure.querySelector("script").textContent));
  }
}

function append(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

