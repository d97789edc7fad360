// What the timeline and the scenes share. Text from the trace only ever becomes text nodes.
/* exported data, html, svg, sizeText, timeText, counted, legend, showTip, hideTip */
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = bytes < 1024 ? 0 : Math.floor(Math.log2(bytes) / 10);
  return `${Number((bytes / 1024 ** power).toPrecision(4))} ${units[power]}`;
}

// With enough digits to tell apart times that differ by `step`.
function timeText(ns, step = ns / 100) {
  const [unit, name] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : ns >= 1e3 ? [1e3, "µs"] : [1, "ns"];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(unit / Math.max(step, 1))), 0), 9);
  return `${Number((ns / unit).toFixed(digits))} ${name}`;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Each entry is a label, and either a class to fill a square with or a shape.
function legend(entries) {
  const symbol = (shape) => (typeof shape === "string" ? svg("rect", { class: shape, width: 14, height: 12 }) : shape);
  return html("div", { class: "legend" },
    entries.map(([label, shape]) => html("span", {}, svg("svg", { width: 14, height: 12 }, symbol(shape)), label)));
}

const tip = document.body.appendChild(html("div", { id: "tip", role: "tooltip", hidden: "" }));

function showTip(event, lines) {
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = !tip.textContent;
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < window.innerHeight;
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, window.innerWidth - tip.offsetWidth - 24), 0)}px`;
  tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 10}px`;
}

function hideTip() {
  tip.hidden = true;
}
