// Short names for finding and making elements.

// Return the first element that matches a CSS selector.
export const $ = (selector, within = document) => within.querySelector(selector);

// Return all the elements that match a CSS selector, as an array.
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Append a new element to `parent`, and return it. The text goes in as text, so markup in the data has no effect.
export function addElement(parent, tag, text = "", className = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  element.className = className;
  return parent.appendChild(element);
}
