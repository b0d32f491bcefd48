// Views are functions that return descriptions of elements. Updating the page in place keeps the focus, the scroll
// position and the selected text. A string only ever becomes a text node or an attribute, never markup.

const SVG = 'http://www.w3.org/2000/svg';
const attributesOf = new WeakMap();

// h describes an element. The tag may have classes, as in 'div.card'. Children that are false or missing are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const hasAttributes = rest[0]?.constructor === Object && !rest[0].tag;
  const attributes = hasAttributes ? { ...rest.shift() } : {};
  attributes.class = [classes, attributes.class].flat().filter(Boolean).join(' ') || undefined;
  return { tag, attributes, children: rest };
}

export function render(parent, children) {
  // What is left out keeps its place, so that its siblings are not made anew when it appears.
  const wanted = children.flat(Infinity).map(child => child?.tag ? child : child === false || child == null ? '' : String(child));
  wanted.forEach((child, index) => {
    let node = parent.childNodes[index];
    if (node?.localName !== child.tag || !node) {
      const fresh = create(parent, child);
      node ? node.replaceWith(fresh) : parent.append(fresh);
      node = fresh;
    }
    if (child.tag) {
      update(node, child);
    } else if (node.data !== child) {
      node.data = child;
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode('');
  return tag === 'svg' || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(element, { attributes, children }) {
  render(element, children);
  const previous = attributesOf.get(element) ?? {};
  attributesOf.set(element, attributes);
  for (const name of Object.keys({ ...previous, ...attributes })) {
    const value = attributes[name];
    if (name.startsWith('on')) {
      element[name] = value;
    } else if (name === 'value') {
      if (element.value !== value) element.value = value ?? '';
    } else if (value === previous[name]) {
      continue;
    } else if (name === 'style') {
      element.style.cssText = value ?? '';
    } else if (value === false || value == null) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
}
