import { hmac, createHash, createHMAC, md5, sha1, sha256, sha384, sha512, sha512_256, randomBytes } from 'k6/crypto';
import { SharedArray } from 'k6/data';
import encoding from 'k6/encoding';
import { report, throws } from './lib/report.js';

const users = new SharedArray('users', () => JSON.parse(open('./lib/data.json')));

export default function () {
  report('hashes', ...[md5, sha1, sha256, sha384, sha512, sha512_256].map((hash) => hash('é', 'base64')));
  report('hmac', hmac('sha256', 'key', 'text', 'base64rawurl'), hmac('md5', 'k'.repeat(99), 'text', 'hex'), hmac('sha512', 'k', '', 'base64url'));
  const [hash, keyed] = [createHash('sha1'), createHMAC('sha1', 'key')];
  ['a', 'b'].forEach((part) => [hash, keyed].forEach((it) => it.update(part)));
  report('parts', hash.digest('hex'), keyed.digest('binary').byteLength, randomBytes(5).byteLength, crypto.randomUUID().length);
  report('base64', ...['std', 'rawstd', 'url', 'rawurl'].map((variant) => encoding.b64encode('??>>é', variant)));
  report('decode', encoding.b64decode('w6k=', 'std', 's'), encoding.b64decode('w6k', 'rawstd').byteLength, throws(() => encoding.b64decode('!')));
  report('shared', users.length, users[1].name, users[9], users.map((it) => it.name), [...users].length, users.slice(1), throws(() => (users[0] = 1)));
  report('top-level-only', throws(() => open('./lib/data.json')), throws(() => new SharedArray('late', () => [])));
}
