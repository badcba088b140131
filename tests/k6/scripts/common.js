const { report } = require('./lib/report.js');
const legacy = require('./lib/legacy.js');

module.exports.options = { iterations: '2' };
module.exports.default = () => report('common', legacy.names, __ITER);
