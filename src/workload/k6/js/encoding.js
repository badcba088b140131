// k6/encoding

const { encode, decode } = import.meta;

/** @type {(input: Binary, variant?: string) => string} */
export const b64encode = (input, variant = 'std') => encode(input, variant);

/** @type {(input: string, variant?: string, format?: string) => Binary} */
export const b64decode = (input, variant = 'std', format = '') =>
  decode(input, variant, format === 's');

export default { b64decode, b64encode };
