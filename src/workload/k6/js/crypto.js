// k6/crypto

const { digest } = import.meta;

/**
 * @param {ArrayBuffer} buffer
 * @param {string} encoding
 */
function encoded(buffer, encoding) {
  const bytes = new Uint8Array(buffer);
  if (encoding === 'binary') return buffer;
  if (encoding === 'hex') return bytes.toHex();
  if (encoding === 'base64') return bytes.toBase64();
  if (encoding !== 'base64url' && encoding !== 'base64rawurl') {
    throw new Error(`invalid output encoding: ${encoding}`);
  }
  return bytes.toBase64({ alphabet: 'base64url', omitPadding: encoding === 'base64rawurl' });
}

/**
 * @param {string} algorithm
 * @param {Binary} [secret]
 */
export function createHMAC(algorithm, secret) {
  /** @type {Binary[]} */
  const parts = [];
  return {
    /** @param {Binary} input */
    update: (input) => void parts.push(input),
    /** @param {string} encoding */
    digest: (encoding) => encoded(digest(algorithm, secret, parts), encoding),
  };
}

/** @param {string} algorithm */
export const createHash = (algorithm) => createHMAC(algorithm);

/** @type {(algorithm: string, secret: Binary | undefined, input: Binary, encoding: string) => Binary} */
export const hmac = (algorithm, secret, input, encoding) =>
  encoded(digest(algorithm, secret, [input]), encoding);

/** @type {(algorithm: string) => (input: Binary, encoding: string) => Binary} */
const hash = (algorithm) => (input, encoding) => hmac(algorithm, undefined, input, encoding);

export const md5 = hash('md5');
export const sha1 = hash('sha1');
export const sha256 = hash('sha256');
export const sha384 = hash('sha384');
export const sha512 = hash('sha512');
export const sha512_256 = hash('sha512_256');
export const { randomBytes } = import.meta;
/** @param {ArrayBuffer} bytes */
export const hexEncode = (bytes) => encoded(bytes, 'hex');

export default {
  createHMAC,
  createHash,
  hexEncode,
  hmac,
  md5,
  randomBytes,
  sha1,
  sha256,
  sha384,
  sha512,
  sha512_256,
};
