// k6/html

const { parse, ask } = import.meta;

/** One node of a page. */
class Element {
  /**
   * @param {Handle} page
   * @param {number} place
   */
  constructor(page, place) {
    this.page = page;
    this.place = place;
  }

  /** @type {(question: string, selector?: string) => any} */
  ask(question, selector = '') {
    return ask(this.page, this.place, question, selector);
  }

  /** @type {(question: string, selector?: string) => Element[]} */
  related(question, selector) {
    return [this.ask(question, selector) ?? []]
      .flat()
      .map((place) => new Element(this.page, place));
  }

  /** @type {(direction: 1 | -1) => Element[]} The nearest comes first. */
  siblings(direction) {
    const all = (this.parentNode()?.children() ?? []).filter(
      (it) => (it.place - this.place) * direction > 0,
    );
    return direction > 0 ? all : all.reverse();
  }

  /** @returns {Element[]} */
  ancestors() {
    const parent = this.parentElement();
    return parent ? [parent, ...parent.ancestors()] : [];
  }

  /** @param {string} name */
  getAttribute(name) {
    return new Map(this.ask('attributes')).get(name);
  }

  /** @param {string} name */
  hasAttribute(name) {
    return this.getAttribute(name) !== undefined;
  }

  attributes() {
    return Object.fromEntries(
      this.ask('attributes').map((/** @type {string[]} */ [name, value]) => [
        name,
        { name, value },
      ]),
    );
  }

  /** @param {string} selector */
  matches(selector) {
    return this.ask('matches', selector);
  }

  /** @param {string} selector */
  querySelectorAll(selector) {
    return this.related('find', selector);
  }

  /** @param {string} selector */
  querySelector(selector) {
    return this.querySelectorAll(selector).at(0);
  }

  childNodes() {
    return this.related('children');
  }

  children() {
    return this.childNodes().filter((it) => it.nodeName());
  }

  parentNode() {
    return this.related('parent').at(0);
  }

  parentElement() {
    return this.related('parent').find((it) => it.nodeName());
  }

  nodeName() {
    return this.ask('name');
  }

  textContent() {
    return this.ask('text');
  }

  innerHTML() {
    return this.ask('html');
  }

  /** @returns {string | string[] | undefined} What a form would send for it. */
  value() {
    if (this.matches('textarea')) return this.textContent();
    if (this.matches('option')) return this.getAttribute('value') ?? this.textContent();
    if (!this.matches('select')) {
      return (
        this.getAttribute('value') ?? (this.matches('[type=radio], [type=checkbox]') ? 'on' : '')
      );
    }
    const chosen = this.querySelectorAll('option[selected]').map((it) => String(it.value()));
    return this.hasAttribute('multiple') ? chosen : (chosen[0] ?? '');
  }

  static {
    const reflected = {
      id: 'id',
      className: 'class',
      href: 'href',
      src: 'src',
      name: 'name',
      type: 'type',
    };
    for (const [method, name] of Object.entries(reflected)) {
      Reflect.set(
        this.prototype,
        method,
        /** @this {Element} */ function () {
          return this.getAttribute(name) ?? '';
        },
      );
    }
  }
}

/** @typedef {string | Selection | ((index: number, one: Selection) => unknown)} Test */

/** @type {Record<string, (node: Element) => Element[]>} */
const AXES = {
  children: (node) => node.children(),
  contents: (node) => node.childNodes(),
  parent: (node) => node.ancestors().slice(0, 1),
  parents: (node) => node.ancestors(),
  next: (node) => node.siblings(1).slice(0, 1),
  nextAll: (node) => node.siblings(1),
  prev: (node) => node.siblings(-1).slice(0, 1),
  prevAll: (node) => node.siblings(-1),
  siblings: (node) => [...node.siblings(-1).reverse(), ...node.siblings(1)],
};

/** Some nodes of a page, as in jQuery. */
export class Selection {
  #nodes;

  /** @param {Element[]} nodes */
  constructor(nodes) {
    this.#nodes = [...new Map(nodes.map((node) => [node.place, node])).values()];
  }

  /** @param {(node: Element) => Element[]} step */
  #walk(step) {
    return new Selection(this.#nodes.flatMap(step));
  }

  static {
    for (const [name, axis] of Object.entries(AXES)) {
      Reflect.set(
        this.prototype,
        name,
        /** @type {(this: Selection, test?: Test) => Selection} */ function (test) {
          return test === undefined ? this.#walk(axis) : this.#walk(axis).filter(test);
        },
      );
    }
    for (const [name, axis] of Object.entries({
      parents: AXES.parents,
      next: AXES.nextAll,
      prev: AXES.prevAll,
    })) {
      Reflect.set(
        this.prototype,
        `${name}Until`,
        /** @type {(this: Selection, end?: string) => Selection} */ function (end = '') {
          return this.#walk((node) => {
            const stop = axis(node).findIndex((it) => it.matches(end));
            return axis(node).slice(0, stop < 0 ? undefined : stop);
          });
        },
      );
    }
  }

  /** @type {(test: Test) => (node: Element, index: number) => unknown} */
  static #predicate(test) {
    if (typeof test === 'function') return (node, index) => test(index, new Selection([node]));
    return (node) =>
      test instanceof Selection
        ? test.#nodes.some((it) => it.place === node.place)
        : node.matches(test);
  }

  /** @param {string} selector */
  find(selector) {
    return this.#walk((node) => node.querySelectorAll(selector));
  }

  /** @param {string} selector */
  closest(selector) {
    return this.#walk((node) =>
      [node, ...node.ancestors()].filter((it) => it.matches(selector)).slice(0, 1),
    );
  }

  /** @param {string} selector */
  has(selector) {
    return new Selection(this.#nodes.filter((node) => node.querySelector(selector)));
  }

  /** @param {Test} test */
  filter(test) {
    return new Selection(this.#nodes.filter(Selection.#predicate(test)));
  }

  /** @param {Test} test */
  not(test) {
    return new Selection(
      this.#nodes.filter((node, index) => !Selection.#predicate(test)(node, index)),
    );
  }

  /** @param {Test} test */
  is(test) {
    return this.filter(test).size() > 0;
  }

  /** @type {(start: number, end?: number) => Selection} */
  slice(start, end) {
    return new Selection(this.#nodes.slice(start, end));
  }

  /** @param {number} index */
  eq(index) {
    return this.slice(index, index + 1 || undefined);
  }

  first() {
    return this.eq(0);
  }

  last() {
    return this.eq(-1);
  }

  size() {
    return this.#nodes.length;
  }

  /** @param {number} [index] */
  get(index) {
    return index === undefined ? [...this.#nodes] : this.#nodes.at(index);
  }

  toArray() {
    return this.#nodes.map((node) => new Selection([node]));
  }

  /** @param {(index: number, node: Element) => void} visit */
  each(visit) {
    this.#nodes.forEach((node, index) => visit(index, node));
    return this;
  }

  /** @param {(index: number, one: Selection) => unknown} convert */
  map(convert) {
    return this.toArray().map((one, index) => convert(index, one));
  }

  /** @type {(name: string, fallback?: string) => string | undefined} */
  attr(name, fallback) {
    return this.#nodes[0]?.getAttribute(name) ?? fallback;
  }

  /** @param {string} key */
  data(key) {
    const text = this.attr(`data-${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`);
    try {
      return JSON.parse(text ?? '');
    } catch {
      return text;
    }
  }

  text() {
    return this.#nodes.map((node) => node.textContent()).join('');
  }

  html() {
    return this.#nodes[0]?.innerHTML();
  }

  val() {
    return this.#nodes[0]?.value();
  }

  serializeArray() {
    const skipped =
      '[disabled], [type=submit], [type=button], [type=reset], [type=image], [type=file], :is([type=radio], [type=checkbox]):not([checked])';
    const fields = this.is('form') ? this.find('input, select, textarea') : this;
    return fields
      .filter('[name]')
      .not(skipped)
      .#nodes.map((it) => ({ name: it.getAttribute('name'), value: it.value() }));
  }

  serializeObject() {
    return Object.fromEntries(this.serializeArray().map(({ name, value }) => [name, value]));
  }

  serialize() {
    return import.meta.load('./body.js').form(this.serializeObject());
  }
}

/** @param {Binary} html */
export const parseHTML = (html) => new Selection([new Element(parse(html), 0)]);

export default { parseHTML };
