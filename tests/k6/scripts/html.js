import http from 'k6/http';
import { parseHTML } from 'k6/html';
import { URL, report } from './lib/report.js';

export default function () {
  const page = http.get(`${URL}/page`);
  const items = page.html().find('#list li');
  report('find', items.size(), items.first().text(), items.last().html(), items.eq(0).attr('class'), items.attr('none'));
  report('walk', items.first().next().text(), items.parent().attr('id'), items.filter('.a').size(), items.not('.a').has('a').size());
  report('each', items.map((index, one) => `${index}${one.text()}`), items.get(0).nodeName(), items.toArray().length, items.data('n'));
  report('form', page.html('input[name=csrf]').val(), page.html('select').val(), page.html('form').serialize());
  report('parse', parseHTML('<p>a<b>c').find('b').closest('p').text(), page.html('nothing').text());
  page.submitForm({ fields: { user: 'ann' } });
  page.clickLink({ selector: 'li a' });
}
