import http from 'k6/http';
import { sleep } from 'k6';
import { URL, report } from './lib/report.js';

export const options = { iterations: 2 };

export default async function () {
  if (__ITER === 1) {
    setTimeout(() => report('after-rejection'), 50);
    await Promise.reject(new Error('rejected'));
  }
  const order = [];
  setTimeout(() => order.push('timer'), 0);
  clearTimeout(setTimeout(() => order.push('cleared'), 0));
  Promise.resolve().then(() => order.push('promise'));
  http.post(`${URL}/form`, { loads: 'a module' }).headers;
  sleep(0.01);
  order.push('body');
  const both = await Promise.all([http.asyncRequest('GET', `${URL}/slow/100`), http.asyncRequest('GET', `${URL}/status/404`)]);
  report('order', order, both.map((it) => it.status));
  let ticks = 0;
  const interval = setInterval(() => {
    if (++ticks === 3) clearInterval(interval);
    report('tick', ticks);
  }, 5);
  http.asyncRequest('POST', `${URL}/not-awaited`, 'x');
}
