var http = require('k6/http');
exports.ping = function (url) {
  return http.get(url + '/from-common-js').status;
};
exports.names = JSON.parse(open('./data.json')).length;
