// k6/timers

import { clearTimer, setInterval, setTimeout } from './events.js';

export { clearTimer as clearInterval, clearTimer as clearTimeout, setInterval, setTimeout };
export default { clearInterval: clearTimer, clearTimeout: clearTimer, setInterval, setTimeout };
