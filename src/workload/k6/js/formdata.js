// jslib's formdata

import { multipart, newBoundary } from './body.js';

export class FormData {
  boundary = newBoundary();
  /** @type {[string, unknown][]} */
  parts = [];

  /**
   * @param {string} name
   * @param {unknown} value Text, or an object such as `http.file` gives.
   */
  append(name, value) {
    this.parts.push([name, value]);
  }

  body() {
    return multipart(this.parts, this.boundary);
  }
}
