// Building and updating the page. A string only ever becomes a text node or an attribute's value.

/** h("a.quiet", {href}, "text", [more]): a tag with classes, optional attributes, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "grow") element.style.flexGrow = value;
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== false && value !== null && value !== undefined;

/** Changes only what differs, so that focus, selection and half-typed text outlast an update. */
export function update(parent, ...children) {
  const wanted = h("div", children).childNodes;
  patchChildren(parent, [...wanted]);
}

function patchChildren(parent, wanted) {
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (keyOf(old) && !keys.has(keyOf(old))) old.remove();
  wanted.forEach((node, index) => {
    const rest = keyOf(node) ? [...parent.childNodes].slice(index) : [parent.childNodes[index]];
    const old = rest.find((each) => each?.nodeName === node.nodeName && keyOf(each) === keyOf(node));
    if (!old) parent.insertBefore(node, parent.childNodes[index] ?? null);
    else patch(old, node);
    // Moving a node would cost it the focus, so those in its way are moved instead.
    while (old && parent.childNodes[index] !== old) parent.append(parent.childNodes[index]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const keyOf = (node) => node.dataset?.key;

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  const chosen = node.value;
  if (!old.isEqualNode(node)) {
    for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
      if (name === "open") continue; // The reader's choice.
      if (name === "style") old.style.flexGrow = node.style.flexGrow;
      else if (!node.hasAttribute(name)) old.removeAttribute(name);
      else if (old.getAttribute(name) !== node.getAttribute(name)) old.setAttribute(name, node.getAttribute(name));
    }
    patchChildren(old, [...node.childNodes]);
  }
  if (old.matches(".filters :is(input, select)") && old !== document.activeElement) old.value = chosen;
}
