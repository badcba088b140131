// k6/metrics

const { declare, add, reject } = import.meta;

/** @param {string} kind */
function metricClass(kind) {
  return class Metric {
    /**
     * @param {string} name
     * @param {boolean} [isTime]
     */
    constructor(name, isTime) {
      if (!/^[a-zA-Z_]\w{1,127}$/.test(name)) {
        throw new Error(`the metric '${name}' needs a name of 2 to 128 letters, digits and _`);
      }
      const place = declare(String(name), kind, !!isTime);
      this.name = name;
      /** @type {(value: unknown, tags?: Tags) => boolean} */
      this.add = (value, tags) => {
        const number = value === null ? NaN : Number(value);
        if (Number.isFinite(number)) add(place, number, tags);
        else reject(name);
        return Number.isFinite(number);
      };
    }
  };
}

export const Counter = metricClass('counter');
export const Gauge = metricClass('gauge');
export const Rate = metricClass('rate');
export const Trend = metricClass('trend');
export default { Counter, Gauge, Rate, Trend };
