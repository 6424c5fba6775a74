// The only code that makes elements. A string always becomes a text node, never markup.

/** h makes an element. Attributes and children that are false, null or undefined are left out. */
export function h(tag, { style = {}, ...attributes }, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  // The Content-Security-Policy refuses a style attribute, but allows this.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...nodes(children));
  return element;
}

/**
 * update gives parent these children, and keeps the nodes that it can, so that focus and selection survive. An element with a
 * data-key stays with the child of that key, wherever that has moved. The others are paired in order.
 */
export function update(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const kept = nodes(children).map((wanted) => {
    const node = spare.get(keyOf(wanted))?.shift();
    return node ? morph(node, wanted) : wanted;
  });
  for (const extra of [...spare.values()].flat()) extra.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    // A node that is moved loses the focus, so the others move around it.
    if (node.contains(document.activeElement) || node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const keyOf = (node) => node.dataset?.key;

/** morph makes a node like the wanted one, and returns it, or else the wanted one that has replaced it. */
function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return node;
  if (node.nodeName !== wanted.nodeName || node.nodeType === Node.TEXT_NODE) {
    node.replaceWith(wanted);
    return wanted;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === 'style') node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  update(node, ...wanted.childNodes);
  return node;
}

const present = (value) => value !== false && value !== null && value !== undefined;

const nodes = (children) =>
  children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : new Text(child)));
