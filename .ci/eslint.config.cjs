// For the JavaScript of k6's modules, and the k6 scripts among the examples.
const { configs } = require('@eslint/js');

const globals = { __ENV: 'readonly', __ITER: 'readonly', __VU: 'readonly' };
module.exports = [configs.recommended, { languageOptions: { globals } }];
