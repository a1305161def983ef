// Making elements. Users' text only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("p.note", {title: "…"}, "text", [more])`. The attributes may be left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value !== null && value !== false) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

const fill = (element, ...children) => element.replaceChildren(...present(children));
const button = (name, click, ...children) => el(name, { type: "button", click }, children);
const unspoken = (name, ...children) => el(name, { "aria-hidden": "true" }, children);

/** Fills `list` with the first items, and returns a button that adds more while there are any. */
function moreOf(list, items, render, first, step = 50) {
  let shown = 0;
  const more = button("button.more", () => {
    const next = list.children.length;
    add(step);
    list.children[next].tabIndex = -1;
    list.children[next].focus();
  });
  function add(number) {
    list.append(...items.slice(shown, (shown += number)).map((item) => render(item)));
    more.textContent = `${figure(items.length - shown)} more`;
    more.hidden = shown >= items.length;
  }
  add(first);
  return !more.hidden && more;
}

function longList(name, items, render, first, step) {
  const list = el(name);
  return items.length ? [list, moreOf(list, items, render, first, step)] : [];
}
